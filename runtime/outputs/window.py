"""A live window. It is Tk's, as OpenCV's headless build has none."""

import time

import cv2
import numpy as np

from runtime.errors import InputError
from runtime.outputs.drawing import draw
from runtime.resize import shrink
from runtime.result import Result

REFRESH = 1 / 60  # seconds; frames that come faster are not shown
SCREEN_SHARE = 0.9


class Window:
    def __init__(self, title: str) -> None:
        try:
            import tkinter
        except ImportError as error:
            raise InputError("--show needs Python's Tk. On Debian or Ubuntu, run: apt install python3-tk") from error
        try:
            self._root = tkinter.Tk()
        except tkinter.TclError as error:
            raise InputError(f"--show needs a display ({error}). Write a video with --out instead.") from error
        self.dismissed, self._shown_at = False, 0.0
        self._root.title(title)
        self._picture = tkinter.PhotoImage(master=self._root)
        tkinter.Label(self._root, image=self._picture, borderwidth=0).pack()
        self._root.protocol("WM_DELETE_WINDOW", self._dismiss)
        for key in ("q", "<Escape>"):
            self._root.bind(key, self._dismiss)

    def show(self, frame: np.ndarray, result: Result) -> None:
        if time.monotonic() - self._shown_at < REFRESH:
            return
        picture, (height, width) = draw(frame, result), frame.shape[:2]
        scale = SCREEN_SHARE * min(self._root.winfo_screenwidth() / width, self._root.winfo_screenheight() / height)
        if scale < 1:
            picture = shrink(picture, (max(1, int(width * scale)), max(1, int(height * scale))))
        self._picture.configure(data=cv2.imencode(".ppm", picture)[1].tobytes())
        self._root.update()
        self._shown_at = time.monotonic()

    def close(self) -> None:
        self._root.destroy()

    def _dismiss(self, *_: object) -> None:
        self.dismissed = True

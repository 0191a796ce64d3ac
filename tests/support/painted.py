"""A network stand-in that finds pure-coloured rectangles exactly, so that the pipeline's own logic can be tested."""

import cv2
import numpy as np

from runtime.backends.protocol import HostTensors
from runtime.bundle import ModelSpec
from runtime.dsddn.pipeline import DsddnPipeline
from runtime.options import Options

COLOURS = {"red": (0, 0, 255), "green": (0, 255, 0), "blue": (255, 0, 0)}  # BGR; each is a class
SPEC = ModelSpec("dsddn", list(COLOURS), {"width": 320, "height": 180, "memory": 10, "mask_batch": 2})
QUERIES = 12


def paint(background, **boxes):
    """paint(picture, red=(x, y, w, h))"""
    frame = background.copy()
    for name, (x, y, w, h) in boxes.items():
        frame[max(y, 0) : max(y + h, 0), max(x, 0) : max(x + w, 0)] = COLOURS[name]
    return frame


class PaintedBackend(HostTensors):
    def __init__(self):
        self.score, self.similarity, self.copies, self.offset = 0.99, 0.9, 1, 0.0
        self.relabel = {}
        self.temporal_inputs = []
        self.computed = 0

    def run(self, graph, inputs):
        return getattr(self, f"_{graph}")(**inputs)

    def close(self):
        pass

    def _gate(self, reference, current, score_map):
        return {"similarity": np.array([self.similarity]), "offset": np.full_like(score_map, self.offset)}

    def _backbone(self, image):
        self.computed += 1
        return {"tokens": image[0, :, :, ::-1].copy()}

    def _spatial(self, tokens):
        boxes, classes = np.full((QUERIES, 4), 0.01, np.float32), np.full(QUERIES, len(COLOURS))
        row = 0
        for index, colour in enumerate(COLOURS.values()):
            found = (np.abs(tokens.astype(int) - colour).max(-1) < 20).astype(np.uint8)
            for x, y, w, h, _ in np.repeat(cv2.connectedComponentsWithStats(found)[2][1:], self.copies, 0):
                boxes[row] = np.array([x + w / 2, y + h / 2, w, h]) / np.tile(tokens.shape[1::-1], 2)
                classes[row] = index
                row += 1
        stamp = np.array([self.computed], np.float32)
        return {"encoding": stamp, "queries": classes, "confidence": stamp, "logits": classes, "boxes": boxes}

    def _temporal(self, encoding, logits, past_encoding, slots, span, **_):
        self.temporal_inputs.append(past_encoding[slots, 0][span > 0].tolist())
        one_hot = np.eye(len(COLOURS) + 1, dtype=np.float32)
        labelled = one_hot[[self.relabel.get(each, each) for each in logits]]
        probabilities = labelled * self.score + one_hot[-1] * (1 - self.score)
        return {"enhanced": encoding, "probabilities": probabilities, "decoded": one_hot[logits]}

    def _masks(self, decoded, boxes, chosen):
        sizes = boxes[chosen, 2:] * (320, 180)
        windows = np.hstack([boxes[chosen, :2] * (320, 180) - sizes, 2 * sizes])  # twice the box
        depth = 16 - np.abs(np.arange(64) - 31.5)
        logits = 3 * np.minimum(depth, depth[:, None])
        return {"logits": np.stack([logits] * len(chosen)), "windows": windows, "embeddings": decoded[chosen]}


def painted_pipeline(**options):
    backend = PaintedBackend()
    return DsddnPipeline(SPEC, backend, Options(**options)), backend

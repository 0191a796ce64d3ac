import json
import re

import numpy as np
import pytest

from calibration.samples import choose_stretches
from footage.discover import find_clips
from footage.targets import Clip
from runtime import InputError
from tests.support.scenes import texture, write_images, write_video

FRAMES = [texture(0, (60, 40)) // 4 + np.uint8(10 * index) for index in range(12)]  # each brighter than the last


def brightness(clip):
    return [frame.mean() for frame, _ in clip.frames()]


def test_a_tree_gives_its_videos_and_image_folders_and_no_masks(tmp_path):
    write_images(tmp_path / "data_seq/UAV123/car10", FRAMES, "{}.JPG")
    write_images(tmp_path / "data_seq/UAV123/car2", FRAMES[:3])
    write_images(tmp_path / "Annotations/480p/bear", FRAMES[:3], "{}.png")
    write_video(tmp_path / "flight.AVI", FRAMES[:5])
    (tmp_path / "data_seq/UAV123/car2/._1.jpg").write_text("left by macOS")
    (tmp_path / "data_seq/loop").symlink_to(tmp_path)
    clips = find_clips(tmp_path)
    assert [clip.length for clip in clips] == [3, 12, 5]
    assert brightness(clips[1]) == sorted(brightness(clips[1]))  # 2.JPG comes before 10.JPG


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_youtube_vis_by_its_json(tmp_path, encoding):
    write_images(tmp_path / "valid/JPEGImages/0a", FRAMES[:3])
    content = {"videos": [{"id": 1, "file_names": ["0a/3.jpg", "0a\\1.jpg"]}]}
    (tmp_path / "valid.json").write_text(json.dumps(content), encoding)
    (clip,) = find_clips(tmp_path / "valid.json")
    assert brightness(clip) == pytest.approx([FRAMES[2].mean(), FRAMES[0].mean()], abs=1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{", "not a YouTube-VIS"),
        ('{"images": []}', "'videos'"),
        ('{"videos": [{"file_names": ["a/1.jpg"]}]}', "a/1.jpg"),
    ],
)
def test_a_bad_json_file_is_named(tmp_path, content, cause):
    (tmp_path / "train.json").write_text(content)
    with pytest.raises(InputError, match=re.escape(cause)):
        find_clips(tmp_path / "train.json")


def test_a_broken_frame_is_named(tmp_path):
    (write_images(tmp_path, FRAMES[:3]) / "2.jpg").write_text("")
    with pytest.raises(InputError, match=r"2\.jpg"):
        brightness(find_clips(tmp_path)[0])


def test_samples_cover_every_clip_from_start_to_end(tmp_path):
    write_video(tmp_path / "a.avi", FRAMES)
    write_images(tmp_path / "b", [frame[:30] for frame in FRAMES])
    stretches = choose_stretches(list(map(Clip, find_clips(tmp_path))), 10, 2, 1, phase=0)
    frames = [frame for stretch in stretches for frame in stretch.frames]
    for height in (40, 30):
        levels = [frame.mean() for frame in frames if len(frame) == height]
        assert max(levels) - min(levels) > 70

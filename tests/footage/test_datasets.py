import json
import shutil
import tracemalloc
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from footage.box_files import read_boxes
from footage.coco import read_coco
from footage.datasets import open_dataset
from footage.tracks import find_tracks
from runtime import EdgetrackError, InputError
from tests.support.datasets import moving_disc, write_boxes, write_davis, write_got10k, write_youtube_vis
from tests.support.scenes import texture, write_images

CLEAN = "1,2,3,4\nNaN,NaN,NaN,NaN\n5.5,6,7,8\n"
SAVED_AS = {
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "  "),
    "comma and space": CLEAN.replace(",", ", "),
    "semicolons": CLEAN.replace(",", ";"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "BOM": "\ufeff" + CLEAN,
    "blank lines": "\n" + CLEAN.replace("\n", "\n \n,,,\n"),
    "no last newline": CLEAN.strip(),
    "title": "x,y,w,h\n" + CLEAN,
    "lower case": CLEAN.lower(),
    "zeros for absent": CLEAN.replace("NaN", "0"),
    "quoted": '"1","2","3","4"\n"NaN","NaN","NaN","NaN"\n"5.5","6","7","8"\n',
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_box_files_read_the_same_however_they_were_saved(tmp_path, text):
    (tmp_path / "a.txt").write_bytes(text.encode())
    np.testing.assert_array_equal(read_boxes(tmp_path / "a.txt"), [[1, 2, 3, 4], [np.nan] * 4, [5.5, 6, 7, 8]])


@pytest.mark.parametrize("line", ["1,2,3", "1,5;2;3;4", "1,5;2;3", "1,2,x,4", "1,2,inf,4", "1,,2,3,4"])
def test_a_bad_line_is_named(tmp_path, line):
    (tmp_path / "a.txt").write_text(f"1,2,3,4\n\n{line}\n")
    with pytest.raises(InputError, match=r"Line 3 of .*a\.txt"):
        read_boxes(tmp_path / "a.txt")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.one_of(st.binary(), st.text("0123456789,.; \t\r\nNaeinf-").map(str.encode)))
def test_any_box_file_is_read_or_refused(tmp_path, content):
    (tmp_path / "a.txt").write_bytes(content)
    try:
        boxes = read_boxes(tmp_path / "a.txt")
    except EdgetrackError:
        return
    assert boxes.shape[1] == 4 and not (boxes[:, 2:] <= 0).any()


def test_frames_are_in_number_order_and_faults_are_named(tmp_path):
    folder = write_got10k(tmp_path, frames=11) / "seq0"
    assert [path.stem for path in find_tracks(tmp_path)[0].frames] == list(map(str, range(1, 12)))
    (folder / "11.jpg").unlink()
    with pytest.raises(InputError, match=r"11 rows, but .* has 10 frames"):
        _ = find_tracks(tmp_path)[0].frames
    (folder / "7.jpg").unlink()
    with pytest.raises(InputError, match="lacks frame 7"):
        _ = find_tracks(tmp_path)[0].frames


def test_got10k_labels_mark_absence_and_its_splits_stay_apart(tmp_path):
    write_got10k(tmp_path / "train", 2)
    write_got10k(tmp_path / "val")
    (tmp_path / "val/seq0/absence.label").write_text("0\n1\n0\n0\n")
    (tmp_path / "val/seq0/cover.label").write_text("8\n8\n0\n3\n")
    assert [track.present.tolist() for track in open_dataset(tmp_path, "val")] == [[True, False, False, True]]
    assert {track.folder.parent.name for track in open_dataset(tmp_path, "train")} == {"train"}


def test_otb_sequences_with_two_targets_or_a_late_start(tmp_path):
    pixel = [texture(0, (10, 10))]
    write_images(tmp_path / "David/img", pixel * 770, "{:04d}.jpg")
    write_boxes(tmp_path / "David/groundtruth_rect.txt", np.ones((471, 4)))
    write_images(tmp_path / "Jogging/img", pixel * 2)
    for number in (1, 2):
        write_boxes(tmp_path / f"Jogging/groundtruth_rect.{number}.txt", np.ones((2, 4)))
    found = {track.name: track.frames[0].stem for track in find_tracks(tmp_path)}
    assert found == {"David": "0300", "Jogging.1": "1", "Jogging.2": "1"}


def test_uav_sequences_are_spans_of_a_folder_and_uav20l_is_the_whole(tmp_path):
    write_images(tmp_path / "data_seq/UAV123/car1", [texture(0, (10, 10))] * 7, "{:06d}.jpg")
    for name, rows in (("UAV123/car1_1", 3), ("UAV123/car1_2", 5), ("UAV20L/car1", 7)):
        write_boxes(tmp_path / f"anno/{name}.txt", np.ones((rows, 4)))

    def spans(path):
        return [(int(track.frames[0].stem), int(track.frames[-1].stem)) for track in find_tracks(path)]

    assert spans(tmp_path) == [(1, 3), (3, 7)] and spans(tmp_path / "anno/UAV20L") == [(1, 7)]


def test_davis_and_youtube_vis_give_the_same_masks(tmp_path):
    masks = moving_disc(3)[1]
    file = write_youtube_vis(tmp_path / "b")
    file.write_bytes(b"\xef\xbb\xbf\r\n" + file.read_bytes())
    for path in (write_davis(tmp_path / "a"), file, file.parent):
        (scene,) = open_dataset(path, "train").scenes
        assert all(np.array_equal(scene.labels(index), mask) for index, mask in enumerate(masks))


def test_davis_reads_only_the_split_and_names_a_missing_mask(tmp_path):
    write_davis(tmp_path)
    for kind in ("JPEGImages", "Annotations"):
        shutil.copytree(tmp_path / kind / "480p/disc", tmp_path / kind / "480p/held")
    (tmp_path / "ImageSets/2017").mkdir(parents=True)
    (tmp_path / "ImageSets/2017/train.txt").write_bytes(b"disc\r\n\r\n")
    (tmp_path / "ImageSets/2017/val.txt").write_text("held")
    assert [scene.name for scene in open_dataset(tmp_path, "train").scenes] == ["disc"]
    (tmp_path / "Annotations/480p/held/2.png").unlink()
    with pytest.raises(InputError, match=r"held.2\.png"):
        open_dataset(tmp_path, "val")


def test_faults_in_a_youtube_vis_file_are_named(tmp_path):
    content = json.loads((file := write_youtube_vis(tmp_path)).read_text())
    (tmp_path / "train/JPEGImages/a/3.jpg").unlink()
    with pytest.raises(InputError, match=r"a/3\.jpg, which is missing"):
        read_coco(file)
    content["videos"][0]["file_names"].pop()
    file.write_text(json.dumps(content))
    with pytest.raises(InputError, match="3 masks for 2 frames"):
        read_coco(file)
    file.write_text(json.dumps(content)[:-40])
    with pytest.raises(InputError, match="is not a COCO or YouTube-VIS"):
        read_coco(file)


def test_coco_polygons_put_the_smaller_object_in_front_and_leave_crowds_out(tmp_path):
    write_images(tmp_path / "images", [texture(0, (40, 30))])
    squares = [{"segmentation": [[0, 0, side, 0, side, side, 0, side]]} for side in (10, 20)]
    crowd = {"segmentation": {"counts": [600, 600], "size": [30, 40]}, "iscrowd": 1}
    content = {
        "images": [{"id": 7, "file_name": "1.jpg", "height": 30, "width": 40}],
        "annotations": [each | {"image_id": 7, "category_id": 3} for each in (*squares, crowd)],
        "categories": [{"id": 3, "name": "car"}],
    }
    (tmp_path / "mine.json").write_text(json.dumps(content))
    (scene,) = read_coco(tmp_path / "mine.json").scenes
    assert np.bincount(scene.labels().ravel()).tolist() == [800, 300, 100]


def test_a_dataset_ten_times_the_size_is_not_held_in_memory(tmp_path):
    peaks, sizes = [], []
    for copies in (100, 1000):
        file = write_youtube_vis(tmp_path, frames=12, copies=copies)
        tracemalloc.start()
        assert len(read_coco(file).scenes) == copies
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        sizes.append(file.stat().st_size)
    assert peaks[1] - peaks[0] < 0.2 * (sizes[1] - sizes[0])


def test_a_class_name_loses_its_spaces_and_cannot_be_empty(tmp_path):
    assert open_dataset(write_youtube_vis(tmp_path, name=" car "), "train").categories == {5: "car"}
    with pytest.raises(InputError, match=r"Category 5 of .* has no name"):
        open_dataset(write_youtube_vis(tmp_path, name=None), "train")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=120)
@given(data=st.data(), value=st.none() | st.integers(-9, 300) | st.floats() | st.text(max_size=3) | st.just([]))
def test_any_value_in_a_youtube_vis_file_is_read_or_refused(tmp_path, data, value):
    content = json.loads((path := write_youtube_vis(tmp_path)).read_text())
    annotation = content["annotations"][0]
    part = data.draw(st.sampled_from([content, content["videos"][0], annotation, annotation["segmentations"][0]]))
    part[data.draw(st.sampled_from(sorted(part)))] = value
    path.write_text(json.dumps(content))
    with suppress(EdgetrackError):
        for scene in open_dataset(path, "train").scenes:
            assert scene.labels(0).shape == scene.size

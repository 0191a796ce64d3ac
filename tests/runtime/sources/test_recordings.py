"""Video files and ROS bags."""

import struct
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from footage.discover import find_clips
from runtime import InputError, StreamError, open_source
from tests.support.scenes import read_frames, street, texture

FRAMES = [np.roll(texture(0, (96, 64)), index, 1) for index in range(60)]


def encode(path, frames=FRAMES, codec="libx264", ticks=range(60), seconds_of_sound=0, **options):
    with av.open(str(path), "w", container_options=options) as container:
        video = container.add_stream(codec, 25)
        video.codec_context.height, video.codec_context.width = frames[0].shape[:2]
        video.codec_context.gop_size = 10
        sound = container.add_stream("aac", 8000, layout="mono") if seconds_of_sound else None
        for tick, frame in zip(ticks, frames, strict=False):
            picture = av.VideoFrame.from_ndarray(frame, "bgr24")
            picture.pts, picture.time_base = tick, Fraction(1, 25)
            container.mux(video.encode(picture))
        container.mux(video.encode())
        if sound:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * seconds_of_sound), np.float32), "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux(sound.encode(silence) + sound.encode())
    return path


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.avi", "mpeg4")])
def test_a_cut_file_gives_its_frames_and_then_an_error(tmp_path, name, codec):
    path = encode(tmp_path / name, codec=codec, movflags="faststart")
    assert len(read_frames(path, count=99)) == 60
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    seen = []
    with pytest.raises(StreamError, match="cut short"):
        seen.extend(open_source(path).frames())
    assert 10 < len(seen) < 60


@pytest.mark.parametrize(
    ("name", "oddity"),
    [
        ("long sound.mkv", {"seconds_of_sound": 5}),
        ("uneven.mkv", {"ticks": [*range(30), *range(90, 120)]}),
        ("skips.avi", {"ticks": range(0, 120, 2), "codec": "mpeg4"}),
        ("trimmed.mp4", {"ticks": range(-5, 55)}),
    ],
)
def test_a_whole_file_whose_stated_length_is_off_ends_normally(tmp_path, name, oddity):
    source = open_source(encode(tmp_path / name, **oddity))
    assert 55 <= len(list(source.frames())) < source.length


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.avi", "a.flv", "a.h264"])
def test_every_container_gives_even_times_and_starts_at_the_frame_asked_for(tmp_path, name):
    frames = [np.roll(FRAMES[0], divmod(index, 96), (0, 1)) for index in range(300)]
    source = open_source(encode(tmp_path / name, frames, ticks=range(300)))
    pictures, times = zip(*source.frames(), strict=True)
    np.testing.assert_allclose(times, np.arange(300) / 25, atol=2e-3)
    for start in (17, 273):
        later = [frame for frame, _ in source.frames(start)]
        assert len(later) == 300 - start and (later[0] == pictures[start]).all()


def test_the_pixels_are_opencvs_and_can_be_drawn_on(tmp_path):
    path = encode(tmp_path / "a.mp4", [texture(0, (94, 62))] * 2)
    frame = read_frames(path)[0]
    assert cv2.absdiff(frame, cv2.VideoCapture(str(path)).read()[1]).max() <= 3
    cv2.rectangle(frame, (0, 0), (9, 9), (0, 0, 0), -1)
    assert not frame[:9, :9].any()


def test_a_damaged_stretch_is_passed_over_and_named_at_the_end(tmp_path):
    path = encode(tmp_path / "a.mp4")
    content = path.read_bytes()
    third = len(content) // 3
    path.write_bytes(content[:third] + bytes(third // 2) + content[third + third // 2 :])
    seen = []
    with pytest.raises(StreamError, match="damaged"):
        seen.extend(open_source(path).frames())
    assert len(seen) < 60 and seen[-1][1] == pytest.approx(59 / 25)


def test_phone_video_is_turned_upright_and_any_path_opens(tmp_path):
    path = encode(tmp_path / "视频 Straße%d.mp4", [np.ascontiguousarray(np.rot90(FRAMES[0]))] * 2)
    content, plain = path.read_bytes(), struct.pack(">9i", 1 << 16, 0, 0, 0, 1 << 16, 0, 0, 0, 1 << 30)
    at = content.index(plain, content.index(b"tkhd"))
    path.write_bytes(content[:at] + struct.pack(">5i", 0, 1 << 16, 0, -1 << 16, 0) + content[at + 20 :])
    assert cv2.absdiff(read_frames(path)[0], FRAMES[0]).mean() < 10


def mosaic(frame, pattern):
    rows, columns = np.indices(frame.shape[:2])
    channels = np.array(["bgr".index(each) for each in pattern]).reshape(2, 2)
    return frame[rows, columns, channels[rows % 2, columns % 2]]


ENCODERS = {
    "bgr8": lambda frame: frame,
    "rgb8": lambda frame: frame[..., ::-1],
    "rgba8": lambda frame: cv2.cvtColor(frame, cv2.COLOR_BGR2RGBA),
    "yuv422": lambda frame: cv2.cvtColor(frame, cv2.COLOR_BGR2YUV_UYVY),
    "yuv422_yuy2": lambda frame: cv2.cvtColor(frame, cv2.COLOR_BGR2YUV_YUY2),
    "16UC1": lambda frame: frame[..., :2],
    **{f"bayer_{each}8": lambda frame, each=each: mosaic(frame, each) for each in ("rggb", "bggr", "gbrg", "grbg")},
}


def write_bag(path, topics, frames):
    """`topics` maps a name to an encoding, or to "jpeg". Rows are padded, as some drivers do."""
    first = path.suffix == ".bag"
    store = get_typestore(Stores.ROS1_NOETIC if first else Stores.LATEST)
    kinds = {name.rsplit("/")[-1]: kind for name, kind in store.types.items()}
    storage = rosbag2.StoragePlugin.MCAP if "mcap" in path.name else rosbag2.StoragePlugin.SQLITE3
    with rosbag1.Writer(path) if first else rosbag2.Writer(path, version=9, storage_plugin=storage) as writer:
        for topic, encoding in topics.items():
            kind = kinds["CompressedImage" if encoding == "jpeg" else "Image"]
            connection = writer.add_connection(topic, kind.__msgtype__, typestore=store)
            for index, frame in enumerate(frames):
                header = kinds["Header"](
                    *[0] * first, store.types["builtin_interfaces/msg/Time"](7, index * 10**8), "camera"
                )
                if encoding == "jpeg":
                    message = kind(header, "bgr8; jpeg compressed bgr8", cv2.imencode(".jpg", frame)[1])
                else:
                    rows = np.pad(ENCODERS[encoding](frame).reshape(len(frame), -1), ((0, 0), (0, 8)))
                    message = kind(header, *frame.shape[:2], encoding, 0, rows.shape[1], rows.ravel())
                serialise = store.serialize_ros1 if first else store.serialize_cdr
                writer.write(connection, (90 + index) * 10**8, serialise(message, kind.__msgtype__))
    return path


@pytest.mark.parametrize("name", ["ros1.bag", "ros2", "ros2-mcap"])
def test_every_encoding_of_a_bag_gives_the_picture_and_depth_is_left_out(tmp_path, name):
    bag = write_bag(tmp_path / name, {f"/{each}": each for each in (*ENCODERS, "jpeg")}, FRAMES[:3])
    clips = find_clips(tmp_path)
    assert {clip.topic[1:] for clip in clips} == {*ENCODERS, "jpeg"} - {"16UC1"}
    for clip in clips:
        frames, times = zip(*clip.frames(1), strict=True)
        assert cv2.absdiff(frames[0], FRAMES[1]).mean() < 5, clip.topic
        assert times == pytest.approx([7.1, 7.2]) and clip.fps == pytest.approx(10)
    with pytest.raises(InputError, match=r"--topic: .*/rgb8"):
        open_source(bag)


def test_run_and_calib_take_a_bag_and_a_broken_one_is_named(command, box_bundle, tmp_path):
    bag = write_bag(tmp_path / "a.bag", {"/left": "rgb8", "/right": "jpeg"}, street()[:6])
    status, printed = command("run", box_bundle, bag, "--topic", "right", "--box", "300,90,60,90")
    assert status == 0 and "6 frames" in printed
    options = ("--calib-frames", 4, "--check-frames", 2, "--no-tensorrt", "--out", tmp_path / "out")
    status, printed = command("export", "--model", "siamdual", "--int8", "--calib", bag, *options)
    assert status == 0 and "ranges are from a.bag" in printed
    bag.write_bytes(bag.read_bytes()[:9000])
    with pytest.raises(InputError, match="not a whole ROS bag"):
        open_source(bag)

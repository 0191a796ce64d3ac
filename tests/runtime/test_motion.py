import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from runtime.motion import Flow, Motion, Thumbnail
from tests.support.scenes import mask_iou, texture

SCENE, SPRITE = texture(0), texture(3, (40, 40))


def with_sprite(left, top):
    frame, plane = SCENE.copy(), np.zeros(SCENE.shape[:2], np.uint8)
    frame[top : top + 40, left : left + 40], plane[top : top + 40, left : left + 40] = SPRITE, 255
    return Thumbnail(frame), plane


def test_a_mask_follows_its_object_while_the_rest_of_the_view_stays():
    key, plane = with_sprite(100, 60)
    motion, bystander = Motion(Flow(320, 180), key), with_sprite(250, 120)[1]
    for step in range(1, 5):
        current, truth = with_sprite(100 + 4 * step, 60 + 2 * step)
        motion.advance(current)
    assert mask_iou(motion.carry(plane) > 127, truth > 0) > 0.65 and not motion.camera_moves()
    np.testing.assert_array_equal(motion.carry(bystander), bystander)


@given(st.integers(48, 400), st.integers(48, 400), st.tuples(*[st.floats(0, 0.99)] * 4))
def test_a_change_of_any_shape_at_any_place_has_a_finite_flow(width, height, box):
    before, after = np.zeros((2, height, width, 3), np.uint8)
    left, top, across, down = (np.array(box) * [width, height, width, height]).astype(int)
    after[top : top + down + 1, left : left + across + 1] = 200
    step = Flow(width, height).between(Thumbnail(before), Thumbnail(after))
    assert step.shape == (height // 2, width // 2, 2) and np.isfinite(step).all()

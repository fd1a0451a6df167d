import numpy as np

from funduscope.photo.lesions import Lesion, lesion_mask, lesion_outlines, with_lesions

CROP = np.full((512, 512, 3), (150, 70, 30), np.uint8)


def chances(*spots):
    found = np.zeros((2, 128, 128), np.float32)
    for plane, row, column in spots:
        found[plane, row : row + 2, column : column + 2] = 0.9
    return found


def test_each_kind_is_outlined_where_it_is_in_its_own_colour_and_stays_visible():
    mask = lesion_mask(chances((0, 31, 95), (0, 63, 63), (1, 95, 31)), CROP)
    lines = lesion_outlines(mask)
    centres = {
        kind: sorted((e.min(0) + e.max(0)).round(1).tolist() for e in own)
        for kind, own in lines.items()
    }
    assert centres == {"red": [[0, 0], [1, -1]], "bright": [[-1, 1]]}
    drawn = with_lesions(CROP, mask)
    assert (drawn == CROP)[mask.any(axis=2)].all()
    assert (drawn[100:156, 356:412] == Lesion.RED.ink).all(axis=2).any()
    assert (drawn[356:412, 100:156] == Lesion.BRIGHT.ink).all(axis=2).any()


def test_nothing_is_marked_beyond_the_retina_or_on_a_faint_chance():
    assert not lesion_mask(chances((0, 60, 60)), 0 * CROP).any()
    assert lesion_outlines(lesion_mask(chances((0, 60, 60)) / 3, CROP)) == {}

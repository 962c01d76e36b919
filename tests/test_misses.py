"""Training goes back to the labelled arrays that the network does not see."""

import numpy as np

import pv_tf
from pv_tf.imaging.pixels import edge_of
from pv_tf.records.sampling import write_tiles
from pv_tf.records.tile import Tile
from pv_tf.training.misses import Misses
from tests.drawing import box_mask, painted

PALE = (200, 200, 190)


def tile(name, box, colour=None):
    mask = box_mask([box])
    image = painted(mask)
    if colour:
        image[mask] = colour
    return Tile(image, mask, edge_of(mask), mask | True, 0.2, name)


def share_of_pale(misses, given):
    random = np.random.default_rng(0)
    drawn = [misses.instead_of(given, random) for _ in range(400)]
    return np.mean([(each.image[each.mask] == PALE).all() for each in drawn])


def test_a_missed_array_takes_the_place_of_found_ones_in_its_own_folder(tmp_path, blue_model):
    box, skylight = (200, 100, 220, 120), (200, 100, 205, 105)
    folders = {
        "many": [tile("a", box), tile("b", box, PALE)],
        "few": [*(tile(f"c{number}", box) for number in range(24)), tile("d", box, PALE)],
        "tiny": [tile("e", box), tile("f", skylight, PALE)],
    }
    sources = [write_tiles({"train": tiles}, tmp_path / name, "") for name, tiles in folders.items()]
    misses = Misses(64, share=0.5)
    assert share_of_pale(misses, folders["many"][0]) == 0
    misses.update(0.3, pv_tf.load_model(blue_model), sources)
    many, few, tiny = (share_of_pale(misses, tiles[0]) for tiles in folders.values())
    assert 0.4 < many < 0.6 and 0.05 < few < 0.15 and tiny == 0

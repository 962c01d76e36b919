"""Fine-tuning the default model."""

import numpy as np
import shapely
from rasterio.features import shapes

import pv_tf
from pv_tf.imaging.arrays import Rule
from pv_tf.imaging.pixels import edge_of
from pv_tf.imaging.scenes import draw_scene
from pv_tf.inference.bundle import open_bundle
from pv_tf.inference.runtimes.selection import RuntimeOptions, open_segmenter
from pv_tf.records.sampling import write_tiles
from pv_tf.records.tile import Tile
from pv_tf.training.restraint import blended, least_share
from pv_tf.training.screen_fitting import fitted_screen
from pv_tf.training.validation import validate_trained
from tests.drawing import box_mask, grid, painted, write_layer, write_raster
from tests.helpers import call


def with_decoys(seed):
    """A suburb in which every other array is a red look-alike, and no PV."""
    image, mask = draw_scene(640, seed)
    decoys = np.zeros_like(mask)
    for top in range(0, 640, 160):
        decoys[top : top + 80] = mask[top : top + 80]
    image[decoys] = image[decoys][:, ::-1]
    return image, mask & ~decoys


def test_from_sheets_and_a_geopackage_through_fine_tuning_to_a_better_map(tmp_path, mapped, capsys):
    polygons = []
    for number in range(3):
        (image, mask), transform = with_decoys(number), grid(column=640 * number)
        write_raster(tmp_path / ("new" if number == 2 else "sheets") / f"{number}.tif", image, transform)
        outlines = shapes(mask.view(np.uint8), mask, transform=transform)
        polygons.append([shapely.geometry.shape(shape) for shape, _ in outlines])
    labels = write_layer(tmp_path / "labels.gpkg", polygons[0] + polygons[1], "EPSG:4326")
    records, model = tmp_path / "records", tmp_path / "model"
    labelling = (f"--labels={labels}", "--labelled_area=all", "--tile_size=160", "--split=70,30,0")
    assert call("prepare", tmp_path / "sheets", *labelling, f"--output={records}") == 0
    recipe = ("--epochs=1", "--steps_per_epoch=60", "--batch_size=4", "--colour=0", "--panel_tint=0")
    rate = "--learning_rate=0.002"  # the inherited one is for runs of minutes
    assert call("train", "--init_from=default", f"--data={records}", f"--output={model}", *recipe, rate) == 0

    messages, tuned, parent = capsys.readouterr().err, open_bundle(model), open_bundle("default")
    assert "Before: validation IoU" in messages and "After: validation IoU" in messages
    assert "of the change in the weights" in messages
    assert tuned.identity != parent.identity and tuned.screen.identity == parent.screen.identity
    for inherited in ("network", "gsd_range", "accepted_gsd", "window_size"):
        assert getattr(tuned.card, inherited) == getattr(parent.card, inherited)
    drawn = shapely.union_all(polygons[2])
    before, after = (
        shapely.union_all(mapped(tmp_path / "new", model=each).layer()["shape"]) for each in ("default", model)
    )
    ious = [found.intersection(drawn).area / found.union(drawn).area for found in (before, after)]
    assert ious[1] > ious[0] + 0.1, ious


def test_better_starting_weights_are_kept_with_their_thresholds(tmp_path, records, capsys, refusal):
    command = ("train", "--init_from=default", f"--data={records}", f"--output={tmp_path}")
    assert "contradicts --init_from" in refusal(*command, "--architecture=effi_unet")
    ruinous = ("--learning_rate=0.5", "--averaging=0", "--batch_size=2", "--epochs=1", "--steps_per_epoch=3")
    assert call(*command, *ruinous) == 0
    assert "their thresholds were kept" in capsys.readouterr().err
    kept, default, image = pv_tf.load_model(tmp_path), pv_tf.load_model(), draw_scene(320)[0]
    assert kept.card.rule == default.card.rule
    assert np.abs(kept.predict(image, 0.2) - default.predict(image, 0.2)).max() < 0.02
    assert call(*command, *ruinous, "--keep_last", "--overlap=16", "--overwrite") == 0
    last = pv_tf.load_model(tmp_path)
    assert (last.card.training["best_epoch"], last.card.overlap) == (1, 16)
    assert np.abs(last.predict(image, 0.2) - default.predict(image, 0.2)).max() > 0.5


def test_a_run_that_overshoots_keeps_the_share_that_gains(tmp_path, records, capsys, monkeypatch, tensorflow):
    from pv_tf.models.networks import load_network
    from pv_tf.training.checkpoints import RunState
    from pv_tf.training.examiner import Examiner

    parent = open_bundle("default").screen
    monkeypatch.setattr(Examiner, "_score", lambda *_: 2)  # of the blends alone
    ruinous = ("--learning_rate=0.05", "--averaging=0", "--batch_size=2", "--epochs=1", "--steps_per_epoch=3")
    assert call("train", f"--init_from={parent.folder}", f"--data={records}", f"--output={tmp_path}", *ruinous) == 0
    messages = capsys.readouterr().err
    assert "(best)" not in messages and "30% of the change" in messages and "were kept" not in messages
    start, kept = (load_network(folder / "model.keras").get_weights() for folder in (parent.folder, tmp_path))
    for written, expected in zip(kept, blended(start, RunState.load(tmp_path).weights, 0.3), strict=True):
        np.testing.assert_allclose(written, expected, atol=1e-6)


def test_weights_move_only_as_far_as_the_gain_needs():
    assert least_share(lambda share: 0.5 + 0.3 * min(2 * share, 1), before=0.5, after=0.8) == 0.5
    assert least_share(lambda share: 0.5 + 0.3 * share, before=0.5, after=0.8) == 1
    assert least_share(lambda share: 0.8 - abs(share - 0.45), before=0.5, after=0.2) == 0.4
    assert least_share(lambda share: 0.51, before=0.5, after=0.2) == 0
    assert blended([np.float32([1, 2])], [np.float32([5, 2])], 0.25)[0].tolist() == [2, 2]


def records_of(folder, image, mask):
    tile = Tile(image, mask, edge_of(mask), mask | True, 0.2)
    return [write_tiles({"train": [tile], "val": [tile]}, folder, "")]


def test_a_few_labels_cannot_move_the_threshold_far(tmp_path, blue_model):
    mask = box_mask([(20, 20, 60, 60)], 128, 128)
    image = painted(box_mask([(20, 20, 40, 60)], 128, 128))
    image[20:60, 40:60] = (20, 40, 52)  # PV to which the model gives 0.18
    model, sources = pv_tf.load_model(blue_model, "onnxruntime"), records_of(tmp_path, image, mask)
    assert validate_trained(model, sources, None).rule.threshold == 0.15
    assert validate_trained(model, sources, Rule(0.5)).rule == Rule(0.5)


def test_an_inherited_screen_is_lowered_or_dropped_where_it_misses_the_labels(tmp_path, blue_model):
    screen, mask = open_bundle(blue_model), box_mask([(20, 20, 60, 60)], 128, 128)

    def fitted(colour):
        image = painted(mask)
        image[mask] = colour
        sources = records_of(tmp_path / str(colour), image, mask)
        return fitted_screen(screen, lambda each: open_segmenter(each, RuntimeOptions()), screen.card, sources, False)

    assert fitted((20, 40, 240)).card.screening_threshold == 0.1
    assert fitted((20, 40, 25)).card.screening_threshold == 0.05
    assert fitted((200, 40, 25)) is None

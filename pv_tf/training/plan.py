"""From the settings as given to the settings of a run, with everything checked and filled in."""

import dataclasses
import itertools
import logging
import math
from dataclasses import dataclass
from typing import Any

from pv_tf.core.errors import PvTfError, require
from pv_tf.core.settings import part_of
from pv_tf.inference.bundle import Bundle, open_bundle, open_screen
from pv_tf.inference.card import Card
from pv_tf.models.options import NetworkOptions
from pv_tf.records.manifest import Manifest, Records, open_records
from pv_tf.training.defaults import NETWORK_FIELDS, RECIPE_FIELDS, own_options
from pv_tf.training.rehearsal import drawn_records
from pv_tf.training.screen_fitting import ScreenStarter, fitted_screen, screen_as_in_mapping
from pv_tf.training.settings import TrainSettings

USUAL_EPOCHS, FEWEST_TIMED_STEPS = 50, 100
MOST_EMPTY_LAND = 1 / 3  # of the crops, unless --data_weights says otherwise
log = logging.getLogger("pv_tf")


@dataclass(frozen=True)
class Plan:
    settings: TrainSettings
    sources: list[Records]
    weights: tuple[float, ...]  # how often each is drawn from
    parent: Bundle | None
    screen: Bundle | None
    card: Card  # without threshold and scores yet
    crop_size: int
    steps_per_epoch: int

    @property
    def network(self) -> NetworkOptions:
        return part_of(self.settings, NetworkOptions)

    @property
    def job(self) -> dict[str, Any]:
        """What must stay the same for a run to resume. The devices and the data's place may change."""
        job = dataclasses.asdict(self.settings) | {"data": [records.identity for records in self.sources]}
        job["init_from"] = self.parent and self.parent.identity
        job["screen"] = self.screen and self.screen.signature
        job["coarsen"] = self.settings.coarsen or None  # as in the jobs of format 1
        return {key: value for key, value in job.items() if key not in ("output", "overwrite", "strategy", "precision")}


def make_plan(settings: TrainSettings, start_screen: ScreenStarter = screen_as_in_mapping) -> Plan:
    parent = open_bundle(settings.init_from, settings.screen) if settings.init_from else None
    if parent:
        require(
            parent.folder.resolve() != settings.output.resolve(), "--output is the --init_from model; choose another"
        )
        for name, value in own_options(parent.card.network, NETWORK_FIELDS, parent.card.architecture).items():
            given = getattr(settings, name)
            require(
                given in (value, None), f"--{name}={given} contradicts --init_from, which has {value}; leave it out"
            )
    sources = [open_records(folder) for folder in settings.data]
    check_data(sources, settings)
    lacking = [split for split in ("train", "val") if not any(each.manifest.pv_share[split] for each in sources)]
    if lacking and not parent:
        raise PvTfError(
            f"--data has no PV in its {lacking[0]} split; prepare it with --split, another --seed or more labels"
        )
    manifests = [records.manifest for records in sources]
    crop_size = settings.crop_size or math.ceil(min(manifest.tile_size for manifest in manifests) / 32) * 32
    crops = sum(manifest.counts["train"] * max(manifest.tile_size / crop_size, 1) ** 2 for manifest in manifests)
    timed = settings.max_minutes and not settings.epochs
    steps = settings.steps_per_epoch or max(math.ceil(crops / settings.batch_size), FEWEST_TIMED_STEPS if timed else 1)
    gsds = [gsd for manifest in manifests for gsd in manifest.gsd_range or ()]
    settings = dataclasses.replace(
        settings,
        architecture=settings.architecture or (parent.card.architecture if parent else "effi_unet"),  # type: ignore[arg-type]
        data_weights=settings.data_weights or usual_weights(manifests),
        gsd_range=settings.gsd_range or ((min(gsds), max(gsds)) if gsds else ()),
        crop_size=crop_size,
        window_size=settings.window_size or crop_size,
        epochs=None if timed else settings.epochs or USUAL_EPOCHS,
        steps_per_epoch=steps,
    )
    card = draft_card(settings, sources, parent)
    check_recipe(settings, card)
    has_imagenet_weights = settings.encoder_weights != "none" and card.bands <= 3
    is_trained = card.bands <= parent.card.bands if parent else has_imagenet_weights
    require(is_trained or not settings.frozen_share, "--frozen_share would keep untrained weights; leave it out")
    for records in sources:
        for gsd in records.manifest.gsd_range or ():
            card.zoom(gsd, records.folder)
        records.verify("train", "val")
    weights = settings.data_weights
    if lacking:
        log.info(f"--data has no PV in its {lacking[0]} split, so drawn scenes remind the model of what PV looks like.")
        sources, weights = [*sources, drawn_records(card.usual_gsd, card.bands)], (*weights, sum(weights))
    screen = open_screen(settings.screen) if settings.screen else parent and parent.screen
    if screen:
        inside = screen.folder.resolve().is_relative_to(settings.output.resolve())
        require(not inside, "--output holds the --screen model; choose another")
        card = Bundle(settings.output, card).behind(screen).card
        screen = fitted_screen(screen, start_screen, card, sources, is_required=bool(settings.screen))
    return Plan(
        settings, sources, weights, parent, screen, dataclasses.replace(card, has_screen=bool(screen)), crop_size, steps
    )


def usual_weights(manifests: list[Manifest]) -> tuple[float, ...]:
    """By their tiles, but land without PV is cheap to come by and must not drown the rest."""
    tiles = [float(manifest.counts["train"]) for manifest in manifests]
    is_empty = [not manifest.pv_share["train"] for manifest in manifests]
    empty = sum(itertools.compress(tiles, is_empty))
    scale = (
        min(1, (sum(tiles) - empty) * MOST_EMPTY_LAND / (1 - MOST_EMPTY_LAND) / empty) if 0 < empty < sum(tiles) else 1
    )
    return tuple(count * scale if scaled else count for count, scaled in zip(tiles, is_empty, strict=True))


def check_data(sources: list[Records], settings: TrainSettings) -> None:
    require(sources, "--data names no folder")
    require(
        len(settings.data_weights) in (0, len(sources)), "--data_weights needs one weight for each folder of --data"
    )
    for records in sources:
        manifest, first = records.manifest, sources[0]
        require(manifest.counts["train"], f"{records.folder} has no training tiles; prepare it with a train split")
        require(
            manifest.bands == first.manifest.bands, f"{records.folder} and {first.folder} differ in bands; train apart"
        )
    require(
        any(records.manifest.counts["val"] for records in sources), "--data has no val split; prepare it with --split"
    )


def check_recipe(settings: TrainSettings, card: Card) -> None:
    for size in (settings.crop_size, settings.window_size):
        part_of(settings, NetworkOptions).check_size(size or 0)
    fits = settings.crop_size == settings.window_size or not settings.specification.has_one_size
    require(fits, f"{card.architecture} is tied to one size; make --window_size equal --crop_size")
    require(card.overlap <= card.window_size // 2, "--overlap must be at most half of --window_size")
    ordered = len(settings.gsd_range) in (0, 2) and list(settings.gsd_range) == sorted(settings.gsd_range)
    require(ordered, "--gsd_range must be FINEST,COARSEST in metres")
    require(len(settings.head_weights) == 5, "--head_weights must be five numbers, W1 to W5")
    require(settings.epochs or not settings.restart_epochs, "--restart_epochs needs --epochs")


def draft_card(settings: TrainSettings, sources: list[Records], parent: Bundle | None) -> Card:
    window = settings.window_size or 0
    inherited = parent.card.data if parent else []
    usual_overlap = parent.card.overlap if parent and parent.card.window_size == window else min(32, window // 4)
    architecture, gsd_range = str(settings.architecture), list(settings.gsd_range) or None
    return Card(
        architecture=architecture,
        network=own_options(vars(settings), NETWORK_FIELDS, architecture),
        bands=sources[0].manifest.bands,
        window_size=window,
        overlap=settings.overlap or usual_overlap,
        gsd_range=gsd_range,
        accepted_gsd=parent.card.accepted_gsd if parent and parent.card.gsd_range == gsd_range else None,
        threshold=0.5,
        core_area=parent.card.core_area if parent else Card.core_area,
        data=[*(records.description() for records in sources), *(data | {"inherited": True} for data in inherited)],
        training={
            "init_from": parent and parent.identity,
            "encoder_weights": parent.card.training.get("encoder_weights") if parent else settings.encoder_weights,
            "recipe": own_options(vars(settings), RECIPE_FIELDS, architecture),
        },
    )

"""The defaults that depend on other options: those of the network, and those that fine-tuning inherits."""

import dataclasses
from typing import Any

from pv_tf.core.errors import PvTfError, require
from pv_tf.core.settings import settings_from
from pv_tf.inference.bundle import NO_SCREEN, Bundle, open_bundle
from pv_tf.inference.card import CARD_FILE
from pv_tf.models.options import NetworkOptions
from pv_tf.models.specifications import PARTICULAR_OPTIONS, SPECIFICATIONS, foreign_options
from pv_tf.training.settings import AugmentationOptions, LossOptions, TrainSettings

FINE_TUNING_RATE_SHARE = 0.3
NETWORK_FIELDS = tuple(field.name for field in dataclasses.fields(NetworkOptions))
RECIPE_FIELDS = (
    *(field.name for kind in (AugmentationOptions, LossOptions) for field in dataclasses.fields(kind)),
    *("batch_size", "optimizer", "learning_rate", "encoder_rate_share", "momentum", "weight_decay", "averaging"),
)


def further_defaults(given: dict[str, Any]) -> dict[str, Any]:
    """Also refuses the options that the network does not have."""
    inherited = inherited_defaults(open_bundle(given["init_from"], NO_SCREEN)) if "init_from" in given else {}
    architecture = given.get("architecture") or inherited.get("architecture", NetworkOptions.architecture)
    if architecture not in SPECIFICATIONS:
        return inherited  # refused with the other options
    foreign = sorted(foreign_options(architecture) & set(given))
    if foreign and not set(given) >= PARTICULAR_OPTIONS:  # a released model's train.flags lists them all
        owners = " and ".join(name for name, each in SPECIFICATIONS.items() if foreign[0] in each.options)
        raise PvTfError(f"{architecture} has no --{foreign[0]}, which belongs to {owners}; leave it out")
    return {**SPECIFICATIONS[architecture].defaults, **inherited}


def inherited_defaults(parent: Bundle) -> dict[str, Any]:
    """A card may come from anyone, so it can set the network and the recipe, and nothing else."""
    card, path = parent.card, parent.folder / CARD_FILE
    recipe = card.training.get("recipe")
    require(isinstance(recipe, dict) and card.architecture in SPECIFICATIONS, f"{path} has no recipe to fine-tune by")
    inherited = own_options(card.network, NETWORK_FIELDS, card.architecture)
    inherited |= own_options(card.training["recipe"], RECIPE_FIELDS, card.architecture)
    inherited |= {"architecture": card.architecture, "window_size": card.window_size, "gsd_range": card.gsd_range}
    try:
        rate = settings_from(TrainSettings, inherited | {"data": "unused", "output": "unused"}).learning_rate
    except PvTfError as error:
        raise PvTfError(f"{path} holds an impossible recipe ({error}); restore it") from None
    was_fine_tuned = card.training.get("init_from")
    return inherited | {"learning_rate": rate if was_fine_tuned else round(rate * FINE_TUNING_RATE_SHARE, 10)}


def own_options(values: dict[str, Any], names: tuple[str, ...], architecture: str) -> dict[str, Any]:
    """Those of the named values that the network has a use for."""
    return {name: values[name] for name in names if name in values and name not in foreign_options(architecture)}

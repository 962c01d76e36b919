"""Drawn fields to train on as land without PV. Real ones are too few to cover every spacing and colour of rows.

Usage: python -m tools.default_model.crop_rows --output=FOLDER
       pv-tf prepare FOLDER --no_pv --gsd=0.16 --tile_size=224 --split=1,0,0 --output=RECORDS
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from pv_tf.core.cli import run_command
from pv_tf.core.settings import REQUIRED, option

SIDE, GSD = 224, 0.16
SPACING_METRES, FLOWN_GSD = (0.6, 3.5), (0.16, 0.33)
SOILS = ((150, 130, 110), (115, 100, 90), (85, 80, 80), (175, 165, 150), (110, 110, 105))
PLANTS = ((60, 95, 60), (45, 70, 60), (80, 115, 85), (70, 95, 88), (95, 110, 70), (70, 60, 55))
HAZE = (125, 135, 145)


@dataclass(frozen=True, kw_only=True)
class RowSettings:
    output: Path = option(REQUIRED, "The folder to write.")
    count: int = option(600, "How many fields.", least=1)
    seed: int = option(0, "The same seed draws the same fields.", least=0)


def blotches(metres: float, random: np.random.Generator) -> np.ndarray:
    """Noise with a spread of about 1, whose features have this size."""
    cells = max(round(SIDE * GSD / metres), 2)
    return cv2.resize(random.standard_normal((cells, cells)), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)


def plant_cover(random: np.random.Generator) -> np.ndarray:
    """From 0 to 1. Unlike modules, rows wander, vary in width, and have gaps."""
    angle, spacing = random.uniform(0, np.pi), np.exp(random.uniform(*np.log(SPACING_METRES)))
    down, across = np.indices((SIDE, SIDE)) * GSD
    place = across * np.cos(angle) + down * np.sin(angle) + random.uniform(0, 0.08) * blotches(8, random)
    row = (place / spacing - (place / spacing).min()).astype(int)
    vigour = random.normal(0, random.uniform(0.02, 0.25), row.max() + 1)[row]
    vigour += sum(random.uniform(0.03, 0.4) * blotches(metres, random) for metres in (0.5, 1.5, 10))
    wave = np.cos(2 * np.pi * (place - place.min()) / spacing + np.pi) + random.uniform(-0.4, 0.9) + vigour
    return np.clip(0.5 + wave * random.uniform(0.3, 1.2), 0, 1)


def draw_field(random: np.random.Generator) -> np.ndarray:
    # Hues vary little, since blue rows would look like a solar farm.
    soil, plant = (random.choice(each) * random.normal(1, 0.1) + random.normal(0, 2.5, 3) for each in (SOILS, PLANTS))
    soil += (plant - soil) * random.uniform(0, 0.75)  # a closing canopy hides and shades it
    field = soil + plant_cover(random)[..., None] * (plant - soil)
    field *= 1 + 0.03 * blotches(6, random)[..., None]
    field += (HAZE - field) * random.uniform(0, 0.4)
    flown = round(SIDE * GSD / random.uniform(*FLOWN_GSD))
    coarse = cv2.resize(field, (flown, flown), interpolation=cv2.INTER_AREA)
    coarse += random.normal(0, random.uniform(0.5, 3), (flown, flown, 1))
    return cv2.resize(coarse, (SIDE, SIDE)).clip(0, 255).astype(np.uint8)


def write_fields(settings: RowSettings) -> None:
    settings.output.mkdir(parents=True, exist_ok=True)
    for number in range(settings.count):
        field = draw_field(np.random.default_rng([settings.seed, number]))
        cv2.imwrite(str(settings.output / f"{number}.jpg"), field[..., ::-1])


if __name__ == "__main__":
    sys.exit(run_command(__doc__, RowSettings, write_fields, None))

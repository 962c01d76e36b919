"""The styles of a map's own layers."""

import math
from itertools import pairwise

import numpy as np

from pv_tf.register.arrays import CONFIRMED, DRAWN, UNREVIEWED
from pv_tf.register.enrichment import Register
from pv_tf.register.qgis.palette import BLUE, BROWN, CYAN, GREEN, GREY, MAGENTA, SHADES, YELLOW
from pv_tf.register.qgis.styles import FormField, Look, Style, by_value
from pv_tf.register.review import NOT_PV, PV
from pv_tf.register.review_file import AUDIT, DECISIONS, LAYERS

SHADED = "@map_scale > 5000"  # any closer, and shading would only tint the roofs
IS_PV = f"lower(trim(\"verdict\")) = '{PV}'"  # as a rebuild reads it
HIDDEN = FormField("Hidden")

PANELS = Style(
    by_value(
        "status", {UNREVIEWED: ("Unreviewed", YELLOW), CONFIRMED: ("Confirmed", GREEN), DRAWN: ("Drawn by hand", CYAN)}
    )
)
INSTALLATIONS = Style([Look("On a building", YELLOW, '"on_building"'), Look("Off any building", CYAN)])
COVERAGE = Style([Look("Surveyed", GREY, fill=0, width=0.25)])
REVIEW_STYLES = {
    DECISIONS: Style(
        [Look("PV", GREEN, IS_PV, fill=0), Look("Not PV", MAGENTA, fill=0.1, dashed=True)],
        form={
            "verdict": FormField("ValueMap", {"map": [{"PV": PV}, {"Not PV": NOT_PV}]}, required=True),
            "decided": FormField(editable=False, default="format_date(now(), 'yyyy-MM-ddTHH:mm:ss')"),
            "fid": HIDDEN,
            "source": HIDDEN,
        },
    ),
    AUDIT: Style(
        [Look("Done", GREY, '"done"', fill=0), Look("To check", BLUE, fill=0, width=0.7)],
        label="square",
        form=dict.fromkeys(["fid", *LAYERS[AUDIT][1]], FormField("Hidden", editable=False))
        | {"done": FormField("CheckBox"), "square": FormField(editable=False)},
    ),
}


def styles_of(register: Register) -> dict[str, Style]:
    """For the layers of panels.gpkg."""
    styles = {"panels": PANELS, "coverage": COVERAGE}
    if register.installations:
        styles["installations"] = INSTALLATIONS
    if register.zones:
        styles["zones"] = zones_style(register.zones["kwp"])
    return styles


def zones_style(kwp: np.ndarray) -> Style:
    """Five classes of a round width. The last is open, so a saved project still shows every zone after a rebuild."""
    fifth = np.nanmax(kwp, initial=1) / len(SHADES)
    unit = 10 ** math.floor(math.log10(fifth))
    limits = np.arange(len(SHADES)) * round(fifth / unit) * unit
    classes = [(f"{low:,.7g} to {high:,.7g}", f'"kwp" >= {low} AND "kwp" < {high}') for low, high in pairwise(limits)]
    classes.append((f"From {limits[-1]:,.7g}", f'"kwp" >= {limits[-1]}'))
    looks = [
        Look(f"{label} kWp", shade, f"{SHADED} AND {where}", fill=0.55)
        for (label, where), shade in zip(classes, SHADES, strict=True)
    ]
    unflown = Look("No imagery", GREY, '"kwp" IS NULL', fill=0.3)
    return Style([*looks, unflown, Look("Border", BROWN, "TRUE", fill=0)], label="zone")

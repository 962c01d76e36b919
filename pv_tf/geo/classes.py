"""Choosing, among the classes of a set of labels, those that are PV."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pv_tf.core.errors import require
from pv_tf.core.settings import option
from pv_tf.geo.layers import Layer, read_layer
from pv_tf.geo.text import EncodingOption, as_text, comparable

EVERY_CLASS, NO_CLASS = "all", "(empty)"
MOST_CLASSES_LISTED = 30
CLASS_FIELD = re.compile(
    r"(obj|object|feature|label|f)?_?(class|classe|clase|klasse|cls|label|category|categorie|kategorie|type|typ|kind)"
    r"_?(name|value|id|code|no)?|(is_?)?pv",
    re.IGNORECASE,
)
PV_WORDS = re.compile(r"([ _-]*(pv|solar|[pf]h?otovolta\w+|panels?|arrays?|modules?|anlage))+", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class ClassOptions(EncodingOption):
    classes: tuple[str, ...] = option((), "The names or numbers of the labels' classes that are PV, or `all`.")
    class_field: str | None = option(None, "The field of a GIS layer that holds the classes. Else found by itself.")


def choose_classes[Key](
    names: Mapping[Key, str], used: Collection[Key], wanted: Sequence[str], source: str | Path
) -> set[Key]:
    """A class is known by its name or else by its key, such as its number."""
    shown = sorted({names.get(key, str(key)) for key in used or names})
    listing = ", ".join(shown[:MOST_CLASSES_LISTED] + ["..."] * (len(shown) > MOST_CLASSES_LISTED))
    if not wanted:
        is_one = not used or len(set(map(comparable, shown))) == 1
        require(is_one, f"{source} has several classes ({listing}); choose with --classes, or give --classes=all")
        return set(used)
    chosen, known = set(), {*names, *used}
    for name in wanted:
        matches = {key for key in known if comparable(names.get(key, "")) == comparable(name)}
        matches = matches or {key for key in known if name in (str(key), EVERY_CLASS)}
        require(matches or not known, f"{source} has no class {name!r}; --classes can name: {listing}")
        chosen |= matches
    return chosen


def read_pv_layer(source: str, options: ClassOptions) -> Layer:
    """The polygons of a layer of labels that are PV."""
    layer = read_layer(source, encoding=options.encoding)
    if options.classes == (EVERY_CLASS,) or not len(layer.ids):
        return layer
    if options.class_field:
        field: str | None = layer.field_named(options.class_field, "--class_field")
    else:
        field = find_class_field(layer, options.classes)
    if field is None:
        fields = ", ".join(layer.fields) or "none"
        wanted = ",".join(options.classes)
        require(not wanted, f"no field of {source} holds {wanted}; check --classes, or give --class_field: {fields}")
        return layer
    values = class_names(layer.text(field))
    names = {value: value for value in values}
    chosen = choose_classes(names, names, options.classes, f"the field {field} of {source}")
    return layer.only(np.array([value in chosen for value in values]))


def class_names(texts: np.ndarray) -> list[str]:
    return [text.strip() or NO_CLASS for text in texts]


def find_class_field(layer: Layer, wanted: Sequence[str]) -> str | None:
    """The field that holds the wanted classes. Else one with several values, and a class field's name or PV in it."""
    values = {
        name: set(map(comparable, set(class_names(as_text(column)))))
        for name, column in layer.fields.items()
        if column.dtype == object or CLASS_FIELD.fullmatch(name)
    }
    likely = [
        name for name, found in values.items() if len(found) > 1 and (CLASS_FIELD.fullmatch(name) or is_mixed(found))
    ]
    likely.sort(key=lambda name: layer.fields[name].dtype != object)  # names say more than codes
    holding = [name for name, found in values.items() if wanted and found >= set(map(comparable, wanted))]
    holding = [name for name in holding if name in likely] or holding
    require(
        len(holding) < 2, f"several fields of {layer.source} fit --classes; give --class_field: {', '.join(holding)}"
    )
    return next(iter(holding + likely), None)


def is_mixed(values: set[str]) -> bool:
    """Whether some values say "PV" and others say something else."""
    return len({bool(PV_WORDS.fullmatch(value)) for value in values - {NO_CLASS}}) == 2

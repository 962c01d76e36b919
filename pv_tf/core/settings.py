"""Settings are frozen dataclasses. A field is declared once, for both the Python API and the command line."""

import dataclasses
import math
import os
from collections.abc import Iterable, Mapping, Set
from numbers import Number
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from pv_tf.core.errors import PvTfError, require

REQUIRED: Any = dataclasses.MISSING
EXPECTED = {bool: "true or false", int: "a whole number", float: "a number such as 0.5", str: "text"}
TRUTHS = dict.fromkeys((True, "true", "1"), True) | dict.fromkeys((False, "false", "0"), False)


def option(
    default: Any, text: str, *, least: float | None = None, above: float | None = None, most: float | None = None
) -> Any:
    """A field with its help text and, for numbers and lists of numbers, its bounds."""
    return dataclasses.field(default=default, metadata={"help": text, "least": least, "above": above, "most": most})


def without_none(hint: Any) -> Any:
    if get_origin(hint) in (Union, UnionType):
        return next(member for member in get_args(hint) if member is not NoneType)
    return hint


def settings_from[Settings](kind: type[Settings], given: Mapping[str, Any]) -> Settings:
    """Checked settings from Python values or from the text of flags. None means the default."""
    hints = {name: without_none(hint) for name, hint in get_type_hints(kind).items()}
    for name in given:
        require(name in hints, f"unknown option {name}; the options are {', '.join(hints)}")
    for field in dataclasses.fields(kind):  # type: ignore[arg-type]
        require(field.default is not REQUIRED or given.get(field.name), f"--{field.name} is required; see --help")
    settings = kind(**{name: convert(name, hints[name], value) for name, value in given.items() if value is not None})
    check_options(settings, hints)
    return settings


def convert(name: str, hint: Any, value: Any) -> Any:
    if get_origin(hint) is tuple:
        return tuple(convert(name, get_args(hint)[0], part) for part in parts_of(value))
    if get_origin(hint) is Literal:
        return value
    try:
        return converted(hint, value)
    except (ValueError, TypeError, KeyError, OverflowError):
        raise PvTfError(f"--{name} must be {EXPECTED.get(hint, 'a path')}, not {value!r}") from None


def parts_of(value: Any) -> Iterable[Any]:
    """Text is split at commas. A set or a mapping has no order that was meant, so it is no list."""
    if isinstance(value, (str, os.PathLike)):
        return filter(None, map(str.strip, str(value).split(",")))
    return value if isinstance(value, Iterable) and not isinstance(value, (bytes, Set, Mapping)) else [value]


def converted(hint: Any, value: Any) -> Any:
    """Python's own conversions would take "false" for true, 2.7 for 2, True for 1 and a list for text."""
    if hint is bool:
        return TRUTHS[value.strip().lower() if isinstance(value, str) else value]
    is_crs = hasattr(value, "to_epsg")
    if not is_crs and (isinstance(value, bool) or not isinstance(value, (str, os.PathLike, Number))):
        raise TypeError
    if hint is int and not isinstance(value, str) and value != int(value):
        raise ValueError
    return Path(value).expanduser() if hint is Path else hint(value)


def check_options(settings: Any, hints: Mapping[str, Any]) -> None:
    """Refuse a value outside its field's bounds or choices."""
    for field in dataclasses.fields(settings):
        value = getattr(settings, field.name)
        if value is not None and get_origin(hints[field.name]) is Literal:
            choices = get_args(hints[field.name])
            require(value in choices, f"--{field.name} must be one of {', '.join(choices)}, not {value!r}")
        least, above, most = (field.metadata[bound] for bound in ("least", "above", "most"))
        for number in value if isinstance(value, (tuple, list)) else [value]:
            if isinstance(number, (int, float)):
                require(math.isfinite(number), f"--{field.name} must be a finite number, not {number}")
                require(least is None or number >= least, f"--{field.name} must be at least {least}, not {number}")
                require(above is None or number > above, f"--{field.name} must be above {above}, not {number}")
                require(most is None or number <= most, f"--{field.name} must be at most {most}, not {number}")


def part_of[Settings](settings: Any, kind: type[Settings]) -> Settings:
    """The fields of one of the base classes of `settings`, as an instance of that class."""
    return kind(**{field.name: getattr(settings, field.name) for field in dataclasses.fields(kind)})  # type: ignore[arg-type]


def as_flagfile(settings: Any, omit: tuple[str, ...] = ()) -> str:
    """Text that `--flagfile` turns back into these settings."""
    lines = []
    for name, value in dataclasses.asdict(settings).items():
        if name not in omit and value is not None and value != ():
            text = ",".join(map(str, value)) if isinstance(value, tuple) else value
            lines.append(f"--{name}={str(text).lower() if isinstance(value, bool) else text}\n")
    return "".join(lines)

"""Command-line flags to a settings dataclass, and errors to exit statuses."""

import dataclasses
import difflib
import logging
import re
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

from absl import flags

from pv_tf.core.console import show
from pv_tf.core.errors import PvTfError, require
from pv_tf.core.files import read_text
from pv_tf.core.recipes import packaged_recipes, recipe_name, similar_recipe
from pv_tf.core.scrubbing import scrubbed
from pv_tf.core.settings import REQUIRED, settings_from, without_none

SOME_INPUTS_FAILED, REFUSED, INTERRUPTED = 1, 2, 130
Defaults = Callable[[dict[str, Any]], dict[str, Any]]  # further defaults, which depend on the options given


def run_command[Settings](
    usage: str | None,
    kind: type[Settings],
    action: Callable[..., int | None],
    argv: Sequence[str] | None,
    inputs: str = "",
    defaults: Defaults | None = None,
) -> int:
    """Call `action(settings)`, or `action(arguments, settings)` for a verb whose arguments are named `inputs`."""
    argv = sys.argv[1:] if argv is None else argv
    if {"--help", "-h"} & set(argv):
        show(help_text(usage or "", kind))
        return 0
    log, handler = logging.getLogger("pv_tf"), logging.StreamHandler()
    log.addHandler(handler)
    log.propagate = False  # absl puts a handler of its own on the root
    log.setLevel(logging.INFO)
    try:
        arguments, settings = parse(kind, argv, defaults)
        if inputs:
            require(arguments, f"give at least one {inputs}; see --help")
            return action(arguments, settings) or 0
        require(not arguments, f"unexpected argument {' '.join(arguments)}; write options as --name=value")
        return action(settings) or 0
    except (PvTfError, OSError) as error:
        print("error:", *scrubbed(str(error)).splitlines(), file=sys.stderr)
        return REFUSED
    except KeyboardInterrupt:
        print("Stopped. The same command carries on from here.", file=sys.stderr)
        return INTERRUPTED
    finally:
        log.removeHandler(handler)
        log.propagate = True


def parse[Settings](
    kind: type[Settings], argv: Iterable[str], defaults: Defaults | None = None
) -> tuple[list[str], Settings]:
    values = flags.FlagValues()
    hints = {name: without_none(hint) for name, hint in get_type_hints(kind).items()}
    for name, hint in hints.items():
        (flags.DEFINE_bool if hint is bool else flags.DEFINE_string)(name, None, "", flag_values=values)
    try:
        arguments = values(["pv-tf", *expand_flagfiles(argv)])[1:]
    except flags.UnrecognizedFlagError as error:
        similar = "".join(f"--{name} or " for name in difflib.get_close_matches(error.flagname, hints, 1))
        raise PvTfError(f"unknown option --{error.flagname}; try {similar}--help") from None
    except flags.Error as error:
        raise PvTfError(str(error)) from None
    # An empty value restores the default, which undoes a line of a flagfile.
    given = {name: values[name].value for name in hints if values[name].value not in (None, "")}
    return arguments, settings_from(kind, (defaults(given) if defaults else {}) | given)


def expand_flagfiles(argv: Iterable[str], parents: tuple[Path, ...] = ()) -> Iterator[str]:
    """Splice in each --flagfile. absl's own looks in the working directory only."""
    arguments = iter(argv)
    for argument in arguments:
        name, _, value = argument.partition("=")
        if name not in ("--flagfile", "-flagfile"):
            yield argument
            continue
        path = find_flagfile(Path(value or next(arguments, "")).expanduser(), parents[-1] if parents else None)
        require(path.resolve() not in parents, f"{path} includes itself; remove that --flagfile line")
        lines = list(flagfile_lines(path))
        require(lines, f"{path} holds no options; check --flagfile")
        yield from expand_flagfiles(lines, (*parents, path.resolve()))


def find_flagfile(path: Path, named_in: Path | None) -> Path:
    """Beside the flagfile that names it, in the working directory, or else among the packaged recipes."""
    if named_in and (named_in.parent / path).exists():
        return named_in.parent / path
    if path.exists():
        return path
    if recipe := packaged_recipes().get(recipe_name(path)):
        return recipe
    similar = similar_recipe(path)
    remedy = f"try --flagfile={similar}" if similar else "check the path, or see `pv-tf train --help`"
    raise PvTfError(f"cannot read {path}: there is no such file or recipe; {remedy}")


def flagfile_lines(path: Path) -> Iterator[str]:
    for number, line in enumerate(read_text(path).splitlines(), 1):
        line = re.sub(r"(^|\s)#(\s.*|$)|^\s*(#|//).*", "", line).strip()
        if not line:
            continue
        match = re.fullmatch(r"""(--?\w+)(?:(\s*=\s*|\s+)(["']?)(.*)\3)?""", line)
        if match is None:
            raise PvTfError(f"{path}, line {number}: expected --name=value, found {line!r}")
        yield f"{match[1]}={match[4]}" if match[2] else match[1]


def help_text(usage: str, kind: type) -> str:
    lines = [usage.strip(), "", "Options:"]
    hints = get_type_hints(kind)
    for field in sorted(dataclasses.fields(kind), key=lambda field: field.default is not REQUIRED):
        hint, default = without_none(hints[field.name]), field.default
        name = f"--[no]{field.name}" if hint is bool else f"--{field.name}"
        if get_origin(hint) is Literal:
            name += "=" + "|".join(get_args(hint))
        if default is REQUIRED:
            name += "  (required)"
        elif default not in (None, (), ""):
            name += f"  (default: {','.join(map(str, default)) if isinstance(default, tuple) else default})"
        lines += [f"  {name}", textwrap.indent(textwrap.fill(field.metadata["help"], 100), " " * 6)]
    return "\n".join([*lines, "  --flagfile", "      A file of options, one a line. Later options win."])

"""Options that several commands take, and how their text is read."""

import csv
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lossforge.cli.output import complain
from lossforge.errors import InvalidInput, suggest

if TYPE_CHECKING:
    from lossforge.client import Client

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
Limit = Annotated[int, typer.Option(min=0, metavar="N", help="The most to list; 0 for all.")]
Ref = Annotated[str, typer.Argument(metavar="MODEL", help="A name for its newest version, name@3 or name@alias.")]
Name = Annotated[str, typer.Argument(metavar="NAME")]
Id = Annotated[str, typer.Argument(metavar="ID")]
Data = Annotated[str, typer.Argument(metavar="FILE", help="A table to upload, or the id of a data set.")]
Params = Annotated[
    list[str] | None, typer.Option("--param", metavar="K=V", help="A parameter of the loss. May be repeated.")
]
MarginNames = Annotated[
    list[str] | None, typer.Option("--margins", metavar="NAMES", help="A formula's margins in place of z, as in m,s.")
]
Predictions = Annotated[
    list[str] | None,
    typer.Option(
        "--predict", metavar="TEXT", help="What a formula serves, as in exp(z). For several, repeat name=TEXT."
    ),
]
Reading = Annotated[
    list[str] | None,
    typer.Option("--read", metavar="K=V", help="Override what is detected in the file, as in delimiter=semicolon."),
]


def connect() -> "Client":
    from lossforge.client import Client

    # An upload's warnings come again with its job's.
    return Client(on_warning=cache(partial(complain, "warning")))


def texts(pairs: Iterable[str] | None, option: str) -> dict[str, Any]:
    found = {}
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        if not (name and equals) or name in found:
            raise typer.BadParameter(f"give each name once, as name=value, not {pair!r}", param_hint=option)
        found[name] = value
    return found


def read_options(pairs: Iterable[str] | None) -> dict[str, Any]:
    from lossforge.schemas.tables import ReadOptions

    options = texts(pairs, "--read")
    for name in options.keys() - ReadOptions.model_fields:
        advice = suggest(name, ReadOptions.model_fields)
        raise typer.BadParameter(f"there is no setting {name!r}. {advice}", param_hint="--read")
    return options


def values(pairs: Iterable[str] | None, option: str) -> dict[str, Any]:
    """A value is JSON, or numbers with commas between them, or else text."""
    return {name: _value(text) for name, text in texts(pairs, option).items()}


def names(lists: Iterable[str] | None) -> list[str]:
    """An option may be repeated, or hold several names with commas between them, as a line of CSV does."""
    return [name for row in csv.reader(line for text in lists or () for line in text.splitlines()) for name in row]


def predictions(given: list[str] | None) -> str | dict[str, Any] | None:
    if given and len(given) == 1 and not re.match(r"\w+=(?!=)", given[0]):
        return given[0]
    return texts(given, "--predict") or None


def read_spec(path: Path) -> dict[str, Any]:
    try:
        spec = json.loads(path.read_bytes())
    except ValueError as error:
        raise InvalidInput(f"{path} must be JSON, and is not: {error}.") from None
    if not isinstance(spec, dict):
        raise InvalidInput(f"{path} must hold one JSON object.")
    return spec


def _value(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text.lower() if text in ("True", "False") else text)
    with suppress(ValueError):
        return [float(part) for part in text.split(",")] if "," in text else float(text)
    return text

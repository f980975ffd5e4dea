"""Answers go to standard output; progress, warnings and errors go to standard error."""

import math
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

Item = TypeVar("Item")

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(value: object, style: str = "") -> "Text":
    """Names come from users' files, so neither Rich's markup nor a terminal's escapes in them may take effect."""
    from rich.text import Text

    return Text(_CONTROLS.sub(lambda found: repr(found[0])[1:-1], words(value)), style)


def words(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case int():
            return f"{value:,}"
        case float():
            return f"{value:,.0f}" if math.isfinite(value) and 1e4 <= abs(value) < 1e12 else f"{value:.4g}"
        case datetime():
            return f"{value.astimezone():%Y-%m-%d %H:%M}"
        case Mapping():
            return ", ".join(f"{name}={words(item)}" for name, item in value.items())
        case list() | tuple():
            return ", ".join(map(words, value))
    return str(value)


def say(text: str = "", style: str = "") -> None:
    console = _console(stderr=False)
    console.print(plain(text, style), soft_wrap=not console.is_terminal)


def complain(kind: str, message: str) -> None:
    label = plain(f"{kind}: ", {"error": "bold red", "warning": "bold yellow"}.get(kind, "bold"))
    _console(stderr=True).print(label, plain(message), sep="", soft_wrap=True)


def show_json(value: Any) -> None:
    from pydantic_core import to_json

    sys.stdout.buffer.write(to_json(value, indent=2) + b"\n")


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str = "There are none.") -> None:
    from rich import box
    from rich.table import Table

    if not (rows := list(rows)):
        say(empty)
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=any(headings))
    for heading, values in zip(headings, zip(*rows, strict=True), strict=True):
        numeric = all(isinstance(value, int | float | None) or str(value)[:1].isdigit() for value in values)
        # An id is copied from the screen, so it stays in one piece.
        table.add_column(
            plain(heading), justify="right" if numeric else "left", overflow="fold", no_wrap=heading == "Id"
        )
    for row in rows:
        table.add_row(*map(plain, row))
    _console(stderr=False).print(table)


def show_facts(facts: Mapping[str, object]) -> None:
    from rich.table import Table

    table = Table.grid(padding=(0, 2))
    table.add_column()
    table.add_column(overflow="fold")
    for name, value in facts.items():
        if words(value):
            table.add_row(plain(name, "dim"), plain(value))
    _console(stderr=False).print(table)


@cache
def _console(stderr: bool) -> "Console":
    from rich.console import Console

    console = Console(stderr=stderr)
    if not console.is_terminal:
        console.width = 200
    return console


def show_list(
    items: Iterable[Item],
    columns: Mapping[str, Callable[[Item], object]],
    as_json: bool,
    limit: int = 0,
    empty: str = "There are none.",
) -> None:
    listed = list(islice(items, limit + 1 if limit else None))
    shown = listed[: limit or None]
    if as_json:
        show_json(shown)
    else:
        show_table(list(columns), [[cell(item) for cell in columns.values()] for item in shown], empty)
    if len(shown) < len(listed):
        complain("note", f"These are the first {limit:,}. `--limit 0` lists all.")

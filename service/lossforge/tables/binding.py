"""Finds wanted columns by name."""

from collections.abc import Mapping, Sequence

from lossforge.errors import InvalidInput, suggest
from lossforge.tables.notes import listed, shown
from lossforge.tables.words import name_key


def bind(
    wanted: Sequence[str],
    names: Sequence[str],
    positions: Mapping[str, int],
    *,
    headless: bool = False,
    param: str | None = None,
) -> list[int]:
    keys = [name_key(name) for name in wanted]
    if absent := [name for name, key in zip(wanted, keys, strict=True) if key not in positions]:
        taken = set(keys)
        spare = [name for name in names if name_key(name) not in taken]
        what = f"column {shown(absent[0])}" if len(absent) == 1 else f"columns {listed(absent, 20)}"
        if headless:
            advice = "The file seems to have no header: add one, or set `header=false` to take columns in order."
        elif spare and (close := suggest(absent[0], spare)).startswith("Did"):
            advice = close
        else:
            advice = f"Add what is missing; its cells may be empty. The table has: {listed(names, 20) or 'none'}."
        raise InvalidInput(f"Missing {what}. {advice}", param or absent[0])
    return [positions[key] for key in keys]

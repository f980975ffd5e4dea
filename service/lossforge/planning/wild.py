"""Labels far beyond all others, as a slip of the finger or a stand-in such as 999999999 gives."""

import re
from typing import NamedTuple

import numpy as np

from lossforge.losses import BoundLoss
from lossforge.planning.labelled import Labelled
from lossforge.planning.surface import Surface
from lossforge.planning.terrain import survey
from lossforge.runtime.arrays import Indices
from lossforge.tables import StoredTable
from lossforge.tasks.cutoffs import FEWEST_ROWS_FOR_WILD, MOST_NAMED_ROWS, MOST_NAMED_SHARE, MOST_WILD_ROWS, WILD_GAP


class Screened(NamedTuple):
    data: Labelled  # the rows to train on
    warnings: list[str]
    unheeded: Indices  # of those, the wild ones that a robust loss bears


def without_wild(data: Labelled, loss: BoundLoss, table: StoredTable, target: str, keep: bool) -> Screened:
    """Wild rows are left out only if they would decide the model alone."""
    wild = _find_wild(data)
    if not len(wild):
        return Screened(data, [], wild)
    shown = wild[:MOST_WILD_ROWS]
    named = " and ".join(f"{data.label[at]:.15g} on {table.place(int(data.rows[at]))}" for at in shown)
    named += f" and {len(wild) - len(shown):,} more like them" * (len(wild) > len(shown))
    keep = keep or not (len(wild) <= MOST_WILD_ROWS or all(map(_is_nines, np.unique(data.label[wild]))))
    found = f"Column {target!r} holds {named}, over {WILD_GAP} times as far out as any other value."
    rest = data.take(np.delete(np.arange(len(data)), wild))
    if (robust := not _outweighs(data, wild, loss.fitted_to(rest.label, None))) or keep:
        warning = f"{found} It is kept, and it counts in the figures. Check that it is right."
        return Screened(data, [warning], wild if robust else wild[:0])
    warning = f"{found} Under this loss it would decide the model alone, so it is left out."
    return Screened(rest, [f"{warning} If it is right, set `recipe.keep_wild`."], wild[:0])


def _is_nines(value: float) -> bool:
    return re.fullmatch(r"-?9{3,}(\.9+)?", f"{value:.15g}") is not None


def _find_wild(data: Labelled) -> Indices:
    label = data.label if data.offset is None else data.label - data.offset
    distance = np.abs(label - np.median(label))
    if np.count_nonzero(distance) < FEWEST_ROWS_FOR_WILD:
        return np.empty(0, np.intp)
    # Enough others must be left to show what is usual.
    most = min(
        max(MOST_NAMED_ROWS, int(MOST_NAMED_SHARE * len(label))), int(np.count_nonzero(distance)) - FEWEST_ROWS_FOR_WILD
    )
    count = max(most, MOST_WILD_ROWS) + 1
    furthest = np.argpartition(-distance, count - 1)[:count]
    furthest = furthest[np.argsort(-distance[furthest], kind="stable")]
    gaps = np.flatnonzero(distance[furthest[:-1]] > WILD_GAP * distance[furthest[1:]])
    return np.sort(furthest[: gaps[-1] + 1 if len(gaps) else 0])


@np.errstate(all="ignore")
def _outweighs(data: Labelled, wild: Indices, loss: BoundLoss) -> bool:
    """Whether their pull on the model grows with their distance, as it does not under a robust loss."""
    rest = data.take(np.delete(np.arange(len(data)), wild))
    if terrain := survey(loss, rest):
        margins = Surface(loss, terrain.scale, data).margins(terrain.constant)
    else:
        centre = np.log(rest.label.mean()) if loss.definition.link == "log" else np.median(rest.label)
        margins = np.full((len(data), 1), centre) + (0 if data.offset is None else data.offset[:, None])
    pulls = np.abs(loss.slopes(data.label, margins, data.columns)[0])
    return not (pulls[wild].max(axis=0) <= np.sqrt(WILD_GAP) * np.nanmax(np.delete(pulls, wild, axis=0), axis=0)).all()

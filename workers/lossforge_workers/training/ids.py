"""Columns that name rows, and measure nothing. New rows get new ids, so whatever trees learn from them is false."""

import re

import numpy as np
import polars as pl

from lossforge.features import column_of, count_levels
from lossforge.planning import Labelled, Plan
from lossforge.runtime.arrays import Floats
from lossforge.schemas.tables import Field
from lossforge.tasks import cutoffs
from lossforge_workers.matrix.target_encoding import signal

_THINGS = (
    "acc(oun)?t|agreement|app(lication)?|booking|case|claim|client|contra[ct]+o?|cust(omer)?|deal|delivery|invoice|"
    "job|kunden?|loan|member|order|parcel|patient|person|pol(icy|ice|iza|izza)?|quote|record|shipment|ticket|"
    "trans(action)?|trip|user|vertrags?"
)
_MARKS = "code|guid|id|idx|index|key|no|nr|num|number|numero|nummer|ref|row|rownames|seq|serial|uuid"
# These are matched against a name's words, in lower case and joined by spaces.
ID_NAME = re.compile(
    rf"(.* )?({_MARKS})|(id|key|guid|uuid|unnamed) .*|({_THINGS})({_MARKS})|(id|no|nr|num) ?({_THINGS})"
)
THING_NAME = re.compile(_THINGS)
TIME_NAME = re.compile(
    r"\b(date|days?|epoch|hours?|minutes?|months?|period|seconds?|step|t|time\w*|ts|weeks?|years?)\b"
)
STRETCHES = 10


def find_ids(plan: Plan, data: Labelled) -> list[str]:
    """Among the features, judged on these rows. A column that the spec names as a feature is never one."""
    table, columns = plan.table, plan.spec.columns
    if table.profile.sparse or len(data) < cutoffs.FEWEST_ROWS_FOR_IDS:
        return []
    named = {table.field(name).name for name in (*columns.numeric, *columns.categorical, *columns.date, *plan.monotone)}
    ids = []
    for column in table.profile.columns:
        possible = column.type == "categorical" or (column.type == "numeric" and column.whole)
        if possible and column.name in plan.features.keys() - named and column.distinct >= 0.4 * len(data):
            field = table.field(column.name)
            if _is_id(column_of(table.read([field]), field).gather(data.rows), field, data.label):
                ids.append(column.name)
    return ids


def _is_id(values: pl.Series, field: Field, label: Floats) -> bool:
    text, present = field.type == "categorical", values.drop_nulls()
    distinct = len(count_levels(values, field)) if text else present.n_unique()
    if distinct < max(cutoffs.ID_DISTINCT_SHARE * len(present), len(values) / 2, cutoffs.FEWEST_ROWS_FOR_IDS):
        return False
    return text or _is_numbering(_words(field.name), present.to_numpy(), label[values.is_not_null().to_numpy()])


def _words(name: str) -> str:
    """`IDpol`, `PolicyID` and `policy_no.` each have two."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=^ID)(?=[A-Za-z]{3})", " ", name.replace("#", " no"))
    return " ".join(re.findall(r"[^\W\d_]+", spaced)).lower()


def _is_numbering(words: str, numbers: Floats, label: Floats) -> bool:
    """Whole numbers that hardly repeat may also be an amount, or a day's number."""
    if ID_NAME.fullmatch(words) and not TIME_NAME.search(words):
        return True
    gaps, moves = np.diff(np.sort(numbers)), np.diff(numbers)
    neighbours = np.count_nonzero(gaps == gaps[gaps > 0].min())
    handed_out = neighbours >= cutoffs.NEIGHBOURS_OF_A_COUNTER + 20 * np.count_nonzero(gaps == 0)
    in_order = abs(np.sign(moves).mean()) > 0.9
    if THING_NAME.fullmatch(words):
        return bool(handed_out or in_order)
    if not handed_out:
        return False
    stretch, centred = np.argsort(np.argsort(numbers)) * STRETCHES // len(numbers), label - label.mean()
    if signal(stretch, centred, np.ones(len(label))).evidence < cutoffs.COUNTER_EVIDENCE:
        return True
    explained = (np.bincount(stretch, centred) ** 2 / np.bincount(stretch)).sum() / (centred**2).sum()
    quantity = TIME_NAME.search(words) or len(words) <= 1 or explained >= cutoffs.COUNTER_IS_A_QUANTITY
    return bool(in_order and not quantity)

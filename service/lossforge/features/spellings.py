"""The ways in which a column writes each of its values, and the field that keeps some of them apart."""

from collections.abc import Iterable
from operator import eq

import numpy as np
import polars as pl

from lossforge.runtime.arrays import Indices
from lossforge.schemas.tables import Field
from lossforge.tables.notes import listed, shown
from lossforge.tables.words import MISSING_AMONG_NUMBERS, level_key, level_keys, missing_words, tidied

BLANK = ""  # the spelling of an empty cell, and the key of all that is missing
MOST_NAMED = 5

Variants = dict[str, Indices]  # the rows of each spelling of one value, the commonest first
Clusters = list[list[str]]  # those spellings, in sets that are alike. The first of each stands for it.


def as_written(field: Field) -> Field:
    """Reads the usual words for missing as text."""
    return field.model_copy(update={"missing_words": [], "value_words": sorted(MISSING_AMONG_NUMBERS - {BLANK})})


def find_variants(values: pl.Series, field: Field) -> dict[str, Variants]:
    """By key, for the values that have several spellings."""
    rows = values.cast(pl.String).fill_null(BLANK).to_frame("text").with_row_index("rows").group_by("text").agg("rows")
    texts = rows.get_column("text")
    missing = texts.str.to_lowercase().is_in(list(missing_words(field)))
    shared = rows.with_columns(key=level_keys(texts, field).set(missing, BLANK)).filter(pl.len().over("key") > 1)
    found: dict[str, Variants] = {}
    for text, own, key in zip(*shared.sort(pl.col("rows").list.len(), "text", descending=[True, False]), strict=True):
        found.setdefault(key, {})[text] = own.to_numpy()
    return found


def rarest_first(columns: Iterable[dict[str, Variants]], rows: int, enough: int, fewest: int) -> Indices:
    """About `enough` of the rows, rising: as many of each spelling, and no fewer than `fewest` if it has them."""
    rng = np.random.default_rng(0)
    turn = rng.permutation(rows)
    for own in (own for column in columns for variants in column.values() for own in variants.values()):
        turn[own] = np.minimum(turn[own], rng.permutation(len(own)))
    return np.flatnonzero(turn <= max(np.sort(turn)[:enough][-1], fewest - 1))


def with_value_words(field: Field, missing: Clusters) -> Field:
    """Only the words that are like an empty cell still mean missing; without empty cells, those like the commonest."""
    blanks = next((cluster for cluster in missing if BLANK in cluster), missing[0])
    words = {word.lower() for cluster in missing if cluster is not blanks for word in cluster}
    others = [word for word in field.missing_words if word not in words]
    return field.model_copy(update={"value_words": sorted({*field.value_words, *words}), "missing_words": others})


def with_spellings(field: Field, values: Iterable[Clusters]) -> Field:
    """Other likely ways to type a split value are given their nearest match now, so that scoring only looks them up."""
    spellings: dict[str, str] = {}
    for clusters in (clusters for clusters in values if len(clusters) > 1):
        seen = {text: cluster[0] for cluster in clusters for text in cluster}
        tidy = {tidied(text): seen[text] for text in reversed(seen)}
        usual, key = tidied(clusters[0][0]), str(level_key(clusters[0][0], field))
        for text in key, usual.lower(), usual.upper(), usual.title():
            if text == key or level_key(text, field) == key:
                spellings[text] = seen[max(seen, key=lambda known: sum(map(eq, tidied(known), text)))]
        spellings |= tidy | seen
    return field.model_copy(update={"spellings": spellings})


def remarks(name: str, values: Iterable[Clusters], why_apart: str, why_merged: str) -> list[str]:
    """Warnings of what was kept apart, and what was merged."""
    apart, merged = Clusters(), Clusters()
    for clusters in values:
        apart += [[cluster[0] for cluster in clusters]] * (len(clusters) > 1)
        merged += [cluster for cluster in clusters if len(cluster) > 1 and cluster not in merged[:MOST_NAMED]]
    return [
        f"Column {shown(name)}: these spellings {outcome}: {_named(sets)}."
        for outcome, sets in ((f"are kept apart {why_apart}", apart), (f"are merged {why_merged}", merged))
        if sets
    ]


def _named(sets: list[list[str]]) -> str:
    some = [listed(filter(None, texts)) + " and an empty cell" * (BLANK in texts) for texts in sets[:MOST_NAMED]]
    return "; ".join(some) + f"; and {len(sets) - MOST_NAMED:,} more" * (len(sets) > MOST_NAMED)

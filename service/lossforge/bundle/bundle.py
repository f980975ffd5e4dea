"""Everything needed to score with a model and to account for it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from pydantic import NonNegativeInt, ValidationError

from lossforge.bundle.archive import DamagedBundle, pack, unpack
from lossforge.bundle.forest import NODE, Forest
from lossforge.bundle.links import Calibration, Link
from lossforge.bundle.upgrades import FORMAT, upgrade
from lossforge.expressions import Program
from lossforge.features import DATE_PARTS, Encoding
from lossforge.schemas.base import FEWEST_ORDERED, Strict
from lossforge.schemas.models import ModelCard

LEVELS_SHOWN = 64
MOST_PROGRAM_STEPS = 5000


class Manifest(Strict):
    card: ModelCard
    encoding: Encoding
    calibration: Calibration
    base: list[float]
    program: Program | None = None
    probability_trees: NonNegativeInt = 0  # the last so many trees, with the last base, are a forest of their own


@dataclass(frozen=True)
class Bundle:
    card: ModelCard
    encoding: Encoding
    calibration: Calibration
    forest: Forest
    report: dict[str, Any] = field(default_factory=dict)
    program: Program | None = None  # from margins to predictions, under the link `formula`
    # Where each row's cost moves the margin, the margin decides the label, and the link reads these trees instead.
    probability_forest: Forest | None = None

    @cached_property
    def link(self) -> Link:
        return Link(tuple(output.link for output in self.card.outputs), self.calibration, self.program)

    def to_bytes(self) -> bytes:
        second = self.probability_forest
        forest = self.forest.followed_by(second) if second else self.forest
        manifest = Manifest(
            card=self.card,
            encoding=self.encoding,
            calibration=self.calibration,
            base=forest.base.tolist(),
            program=self.program,
            probability_trees=len(second.roots) if second else 0,
        )
        return pack(
            FORMAT,
            {
                "manifest.json": manifest.model_dump_json().encode(),
                "report.json": json.dumps(self.report, allow_nan=False).encode(),
                "nodes.bin": forest.nodes.tobytes(),
                "roots.bin": forest.roots.astype("<i4").tobytes(),
            },
        )

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        format, parts = unpack(data, ("manifest.json", "report.json", "nodes.bin", "roots.bin"))
        try:
            manifest = Manifest.model_validate(upgrade(json.loads(parts["manifest.json"]), format))
            nodes, roots = np.frombuffer(parts["nodes.bin"], NODE), np.frombuffer(parts["roots.bin"], "<i4")
            forest = Forest(nodes, roots, np.array(manifest.base, np.float64))
            forest, second = forest.parted(manifest.probability_trees) if manifest.probability_trees else (forest, None)
            report = json.loads(parts["report.json"])
            bundle = cls(
                manifest.card, manifest.encoding, manifest.calibration, forest, report, manifest.program, second
            )
            bundle._check()
        except ValidationError as error:
            first = error.errors()[0]
            raise DamagedBundle(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from error
        except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
            raise DamagedBundle(error) from error
        return bundle

    def _check(self) -> None:
        card, outputs = self.card, len(self.card.outputs)
        self.forest.check(self.encoding.width)
        if not isinstance(self.report, dict):
            raise ValueError("the report is not an object")
        if card.features != [source.field for source in self.encoding.inputs]:
            raise ValueError("the features are not the encoding's inputs")
        added = [part for part in (card.exposure, card.offset) if part]
        names = [part.name for part in (*card.features, *added)]
        if not names or len(set(names)) < len(names) or any(part.type != "numeric" for part in added):
            raise ValueError("the columns needed at scoring are none, repeated or of the wrong type")
        self.link.check()
        self._check_margins()
        if second := self.probability_forest:
            second.check(self.encoding.width)
            if self.link.kind != "sigmoid" or second.outputs != 1:
                raise ValueError("only a model of two classes has trees for its probability")
        if (added and card.scale.of(0).kind != "linear") or (card.classes and card.scale.kind != "linear"):
            raise ValueError("a log scale does not go with an offset, an exposure or classes")
        classes = {"sigmoid": 2, "softmax": outputs, "ordered": outputs}.get(str(self.link.kind), 0)
        if len(card.classes or ()) != classes or 0 < classes < (FEWEST_ORDERED if self.link.kind == "ordered" else 2):
            raise ValueError("the classes and the outputs disagree")
        if len({output.name for output in card.outputs}) < outputs or len(card.quantiles or card.outputs) != outputs:
            raise ValueError("the outputs are repeated, or are not the quantiles")

    def _check_margins(self) -> None:
        card, margins, program = self.card, self.forest.outputs, self.program
        needed = program.inputs if program else 2 if self.link.kind in ("distribution", "ordered") else 0
        if len(set(card.margins) or card.outputs) != margins or len(card.margins) != needed:
            raise ValueError("the margins, outputs and trees disagree")
        if program and len(program.steps) > MOST_PROGRAM_STEPS:
            raise ValueError("the program is too long")
        each = card.scale.margins
        if card.scale.kind == "by_margin" and (len(each) != margins or any(one.kind == "by_margin" for one in each)):
            raise ValueError("the scales do not fit the margins")

    def trees(self) -> Iterator[dict[str, Any]]:
        """Each as nested nodes, under the user's column names. All at once, they would fill the memory."""

        def nest(index: int) -> dict[str, Any]:
            column, left, threshold, value, gain, cover, missing_left = self.forest.nodes.item(index)
            if left < 0:
                return {"value": value, "cover": cover}
            split = self._describe_split(column, threshold, bool(missing_left))
            return split | {"gain": gain, "cover": cover, "left": nest(left), "right": nest(left + 1)}

        for number, root in enumerate(self.forest.roots.tolist()):
            yield nest(root) | {"output": number % self.forest.outputs}

    def _describe_split(self, index: int, threshold: float, missing_left: bool) -> dict[str, Any]:
        if index >= len(self.encoding.columns):
            # The formula stands where a name would, so that a reader who knows nothing of pairs finds no such column.
            formula = self.encoding.spell(self.encoding.pairs[index - len(self.encoding.columns)])
            names = [self.encoding.inputs[owner].field.name for owner in self.encoding.owners[index]]
            return {"feature": formula, "pair": names, "threshold": threshold, "missing": _side(missing_left)}
        column = self.encoding.columns[index]
        source = self.encoding.inputs[column.input]
        split: dict[str, Any] = {"feature": source.field.name, "threshold": threshold + column.shift}
        if column.kind in DATE_PARTS:
            split["part"] = column.kind
        elif column.kind == "lookup":
            missing_left = missing_left if column.missing is None else column.missing < threshold
            if len(source.levels) <= LEVELS_SHOWN:
                pairs = zip(source.levels, column.values, strict=True)
                split["left_levels"] = [level for level, value in pairs if value < threshold]
        return split | {"missing": _side(missing_left)}


def _side(left: bool) -> str:
    return "left" if left else "right"

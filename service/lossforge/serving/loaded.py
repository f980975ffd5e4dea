"""A model version that is ready to answer, and where such versions come from."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Protocol

from lossforge import scoring
from lossforge.bundle import Bundle
from lossforge.scoring import explain
from lossforge.serving.decode.json import PlainJson
from lossforge.serving.decode.values import PlainValues
from lossforge.tables import distinct
from lossforge.tables.types import dates

# What a loaded version weighs, counting the scorer's and the explainer's tables and the look-ups of its levels.
BYTES_AT_LEAST, BYTES_A_TREE, BYTES_A_NODE, BYTES_A_COLUMN, BYTES_A_LEVEL = 2**18, 2_500, 100, 4_000, 500


class VersionKey(NamedTuple):
    name: str
    version: int
    sha256: str


class ModelSource(Protocol):
    """Both methods may block, and are called on threads."""

    def resolve(self, ref: str) -> VersionKey: ...

    def load(self, key: VersionKey) -> "LoadedModel": ...


class LoadedModel:
    """`packed` is the bundle's file, kept so that the pool can load the model while the store is away."""

    def __init__(self, key: VersionKey, bundle: Bundle, packed: bytes) -> None:
        self.key, self.name, self.version, self.packed = key, key.name, key.version, packed
        self.predictor = scoring.Predictor(replace(bundle, report={}))
        self.plain = PlainValues(self.predictor)
        self.plain_json = PlainJson(self.plain)
        self.classes = bundle.card.classes or []
        self.margins, self.outputs = bundle.forest.outputs, len(bundle.card.outputs)
        self.output_names = [output.name for output in bundle.card.outputs] if bundle.card.named_outputs else None
        self.width = max(self.margins, self.outputs)  # the numbers that scoring makes for a row
        forests = [bundle.forest, *filter(None, [bundle.probability_forest])]
        trees, nodes = sum(len(forest.roots) for forest in forests), sum(len(forest.nodes) for forest in forests)
        # The nodes that a row passes, at most: a measure of how long it takes.
        self.steps = sum(int(forest.depths.sum()) for forest in forests) + trees + bundle.encoding.width
        self.steps += len(bundle.program.steps) if bundle.program else 0
        # The same for explaining a row, which visits every node with the path that leads to it.
        self.explain_steps = len(bundle.forest.nodes) * int(bundle.forest.depths.max())
        self.bytes = (
            BYTES_AT_LEAST
            + len(packed)
            + BYTES_A_TREE * trees
            + BYTES_A_NODE * nodes
            + BYTES_A_COLUMN * bundle.encoding.width
            + BYTES_A_LEVEL * sum(len(source.levels) for source in bundle.encoding.inputs)
        )

    @cached_property
    def explainer(self) -> explain.Explainer:
        return explain.Explainer(self.predictor)


def warm() -> None:
    """Load or compile every kernel that a request can reach."""
    scoring.warm()
    explain.warm()
    dates.warm()
    distinct.warm()

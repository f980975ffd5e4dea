"""Trees as flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lossforge.runtime.arrays import Array, Floats, Indices

MAX_DEPTH = 64

# A row goes to `left` when its value is below `threshold`, and to `left + 1` otherwise. A leaf has left = -1.
NODE = np.dtype(
    [
        ("column", "<i4"),
        ("left", "<i4"),
        ("threshold", "<f4"),
        ("value", "<f4"),
        ("gain", "<f4"),
        ("cover", "<f4"),
        ("missing_left", "u1"),
    ]
)


@dataclass(frozen=True)
class Forest:
    """Tree t starts at node roots[t] and adds to output t % len(base). Children come after their parent."""

    nodes: Array
    roots: Indices
    base: Floats

    @classmethod
    def of_constant(cls, base: Floats) -> "Forest":
        """One round of empty trees."""
        nodes = np.zeros(len(base), NODE)
        nodes["left"], nodes["cover"] = -1, 1
        return cls(nodes, np.arange(len(base), dtype=np.int32), base.copy())

    @property
    def outputs(self) -> int:
        return len(self.base)

    @cached_property
    def splits(self) -> Array:
        return self.nodes[self.nodes["left"] >= 0]

    @cached_property
    def depths(self) -> Indices:
        """Each tree's number of levels of splits."""
        depths = np.zeros(len(self.roots), np.int32)
        left, trees, level = self.nodes["left"].copy(), np.arange(len(self.roots)), self.roots
        for depth in range(1, MAX_DEPTH + 2):
            splitting = left[level] >= 0
            if not splitting.any():
                break
            trees, children = trees[splitting], left[level[splitting]]
            depths[trees] = depth
            trees, level = np.tile(trees, 2), np.concatenate([children, children + 1])
        return depths

    def scaled(self, units: float | Floats, base: Floats) -> "Forest":
        """With each output's leaves multiplied by its unit."""
        nodes, by_tree = self.nodes.copy(), np.resize(units, len(self.roots))  # the trees take the outputs in turn
        nodes["value"] = nodes["value"] * np.repeat(by_tree, np.diff(self.roots, append=len(nodes)))
        return Forest(nodes, self.roots, base.copy())

    def beside(self, other: "Forest") -> "Forest":
        """This one's outputs, and then the other's. The one with fewer rounds is filled up with empty trees."""
        empty = Forest.of_constant(np.zeros(1)).nodes
        rounds = max(len(forest.roots) // forest.outputs for forest in (self, other))
        sides = [
            (forest, [*zip(forest.roots.tolist(), np.split(forest.nodes, forest.roots[1:]), strict=False)])
            for forest in (self, other)
        ]
        trees = [
            own[tree] if tree < len(own) else (0, empty)
            for number in range(rounds)
            for forest, own in sides
            for tree in range(number * forest.outputs, (number + 1) * forest.outputs)
        ]
        sizes = np.array([len(nodes) for _, nodes in trees])
        roots, nodes = sizes.cumsum() - sizes, np.concatenate([nodes for _, nodes in trees])
        moves = np.repeat(roots - [root for root, _ in trees], sizes)
        nodes["left"] = np.where(nodes["left"] < 0, -1, nodes["left"] + moves)
        return Forest(nodes, roots.astype(np.int32), np.append(self.base, other.base))

    def weighted(self, share: float) -> "Forest":
        """As its part of an average."""
        forest = self.scaled(share, self.base * share)
        forest.nodes["gain"] *= share
        return forest

    def plus(self, other: "Forest") -> "Forest":
        """For the same outputs: this one's rounds, and then the other's."""
        return replace(self.followed_by(other), base=self.base + other.base)

    def reading(self, places: Sequence[int]) -> "Forest":
        """On a matrix that has its column c at places[c]. Without any places, the matrix is the same."""
        nodes, splitting = self.nodes.copy(), self.nodes["left"] >= 0
        if len(places):
            nodes["column"][splitting] = np.asarray(places)[nodes["column"][splitting]]
        return replace(self, nodes=nodes)

    def followed_by(self, other: "Forest") -> "Forest":
        """The trees of both in one array, for `parted` to undo."""
        nodes = other.nodes.copy()
        nodes["left"][nodes["left"] >= 0] += len(self.nodes)
        roots = np.append(self.roots, other.roots + len(self.nodes)).astype(np.int32)
        return Forest(np.append(self.nodes, nodes), roots, np.append(self.base, other.base))

    def parted(self, last_trees: int) -> tuple["Forest", "Forest"]:
        """Into two forests of one output each."""
        start = int(self.roots[-last_trees])
        nodes = self.nodes[start:].copy()
        nodes["left"][nodes["left"] >= 0] -= start
        first = Forest(self.nodes[:start], self.roots[:-last_trees], self.base[:1])
        return first, Forest(nodes, self.roots[-last_trees:] - start, self.base[1:])

    def check(self, width: int) -> None:
        """Raise ValueError unless the kernels, which check no bounds, are safe on a matrix this wide."""
        nodes, roots = self.nodes, self.roots.astype(np.int64)
        if not (self.outputs and len(roots) and len(roots) % self.outputs == 0):
            raise ValueError("the trees do not divide among the outputs")
        ends = np.append(roots[1:], len(nodes))
        if roots[0] != 0 or (ends <= roots).any():
            raise ValueError("the trees' starts are out of order")
        parents = np.flatnonzero(nodes["left"] >= 0)
        left = nodes["left"][parents].astype(np.int64)
        if ((left <= parents) | (left + 1 >= ends[np.searchsorted(roots, parents, "right") - 1])).any():
            raise ValueError("a node's child lies outside its tree")
        if (np.bincount(np.concatenate([roots, left, left + 1]), minlength=len(nodes)) != 1).any():
            raise ValueError("a node has not exactly one parent")
        if ((nodes["column"] < 0) | (nodes["column"] >= max(width, 1))).any() or (len(parents) and not width):
            raise ValueError("a split uses a column that the encoding does not make")
        numbers = [self.base, *(nodes[name] for name in ("threshold", "value", "gain", "cover"))]
        if not all(np.isfinite(values).all() for values in numbers) or (nodes["cover"] < 0).any():
            raise ValueError("the forest holds a number that is not finite, or a negative cover")
        if np.maximum.reduceat(np.abs(nodes["value"]), roots).sum(dtype=np.float64) > np.finfo(np.float32).max:
            raise ValueError("the leaves can add up to more than float32 holds")
        if self.depths.max() > MAX_DEPTH:
            raise ValueError(f"a tree is deeper than {MAX_DEPTH}")

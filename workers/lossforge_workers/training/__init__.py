"""The recipe, and a file for each of its steps."""

from lossforge_workers.training.recipe import train

__all__ = ["train"]

"""The model file: a zip of JSON and flat arrays, with checksums and no pickle."""

from lossforge.bundle.archive import DamagedBundle
from lossforge.bundle.bundle import Bundle
from lossforge.bundle.forest import NODE, Forest

__all__ = ["NODE", "Bundle", "DamagedBundle", "Forest"]

"""A manifest that an earlier release wrote, brought to today's format one step at a time."""

from collections.abc import Callable
from typing import Any

from lossforge.errors import InvalidInput
from lossforge.schemas.models import ModelCard

Document = dict[str, Any]


def _from_format_1(manifest: Document) -> Document:
    """It had one link for the whole model, with the calibration inside it, and took an unseen level as missing."""
    for column in manifest["encoding"]["columns"]:
        if column["kind"] == "lookup":
            column["missing"] = column["unseen"] = column["values"].pop()
    card, calibration = ModelCard.model_validate(manifest["card"]).model_dump(), manifest.pop("link")
    kind = calibration.pop("kind")
    card["outputs"] = [output | {"link": kind} for output in card["outputs"]]
    return manifest | {"card": card, "calibration": calibration}


# The first step leads from format 1 to format 2, and so on.
STEPS: list[Callable[[Document], Document]] = [_from_format_1]
FORMAT = len(STEPS) + 1


def upgrade(manifest: Document, format: object) -> Document:
    if not isinstance(format, int) or not 1 <= format <= FORMAT:
        raise InvalidInput(
            f"This bundle has format {format!r:.40}, and the newest known is {FORMAT}. Upgrade Lossforge."
        )
    for step in STEPS[format - 1 :]:
        manifest = step(manifest)
    return manifest

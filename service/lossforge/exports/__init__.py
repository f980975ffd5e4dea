"""A model as a file for use elsewhere."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Literal

from lossforge.bundle import Bundle
from lossforge.errors import InvalidInput
from lossforge.exports.xgboost_json import to_xgboost

ExportFormat = Literal["bundle", "xgboost", "onnx"]


@dataclass(frozen=True)
class Export:
    data: bytes
    media_type: str
    suffix: str


def export(bundle: Bundle, format: ExportFormat) -> Export:
    """Raises InvalidInput, with the reason, where the format cannot give the model's predictions."""
    if format == "bundle":
        return Export(bundle.to_bytes(), "application/zip", ".lossforge")
    if bundle.calibration.distribution:
        advice = "" if bundle.card.censored else " For fixed levels in this format, train the loss `quantile`."
        raise InvalidInput(f"Only a bundle holds a whole distribution.{advice}", "format")
    if format == "xgboost":
        return Export(to_xgboost(bundle), "application/json", ".json")
    if not find_spec("onnx"):
        raise InvalidInput("ONNX export needs an extra on the server: pip install 'lossforge[onnx]'.", "format")
    from lossforge.exports.onnx.model import to_onnx

    return Export(to_onnx(bundle), "application/octet-stream", ".onnx")

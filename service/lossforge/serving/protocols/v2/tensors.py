"""Tensors, as JSON lists or as bytes after the JSON, to arrays and back."""

import math
from contextlib import suppress
from typing import Annotated, Any

import msgspec
import numpy as np

from lossforge.errors import InvalidInput
from lossforge.runtime.arrays import Array
from lossforge.serving.decode.values import NotPlain, numbers_of

DTYPES = {
    "BOOL": "?",
    **{f"UINT{8 * size}": f"<u{size}" for size in (1, 2, 4, 8)},
    **{f"INT{8 * size}": f"<i{size}" for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": f"<f{size}" for size in (2, 4, 8)},
    "BYTES": "O",
}
Size = Annotated[int, msgspec.Meta(ge=0, le=2**31)]


class TensorParameters(msgspec.Struct):
    binary_data_size: Size | None = None


class Tensor(msgspec.Struct):
    name: str
    shape: Annotated[list[Size], msgspec.Meta(max_length=2)]
    datatype: str
    parameters: TensorParameters | None = None
    data: list[Any] | None = None

    @property
    def weight(self) -> int:
        """About how many values' worth of Python it takes to read."""
        texts = self.parameters.binary_data_size or 0 if self.parameters and self.datatype == "BYTES" else 0
        return 5 + texts // 32

    def refusal(self, fault: str) -> InvalidInput:
        return InvalidInput(f"The input {self.name[:200]!r} {fault}.", "inputs")


def read_tensors(tensors: list[Tensor], binary: memoryview) -> list[Array]:
    """Each tensor in its shape: numbers with NaN for missing, or objects."""
    arrays = []
    for tensor in tensors:
        if tensor.datatype not in DTYPES:
            raise tensor.refusal(f"has the datatype {tensor.datatype[:20]!r}. Use one of {', '.join(DTYPES)}")
        size = tensor.parameters.binary_data_size if tensor.parameters else None
        if (size is None) == (tensor.data is None):
            raise tensor.refusal("needs either `data` or the parameter `binary_data_size`")
        if size is not None and size > len(binary):
            raise tensor.refusal(f"is to have {size:,} bytes, but {len(binary):,} follow the JSON")
        values = _from_list(tensor, tensor.data or []) if size is None else _from_bytes(tensor, binary[:size])
        if len(values) != math.prod(tensor.shape):
            raise tensor.refusal(f"has {len(values):,} values, which do not fill its shape {tensor.shape}")
        arrays.append(values.reshape(tensor.shape))
        binary = binary[size or 0 :]
    if binary:
        raise InvalidInput(f"{len(binary):,} bytes after the JSON belong to no input. Check each `binary_data_size`.")
    return arrays


def _from_list(tensor: Tensor, values: list[Any]) -> Array:
    if values and isinstance(values[0], list):
        if not all(isinstance(row, list) and [len(values), len(row)] == tensor.shape for row in values):
            raise tensor.refusal(f"has nested data that is not of its shape {tensor.shape}")
        values = [value for row in values for value in row]
    if tensor.datatype.startswith("FP"):
        with suppress(NotPlain):
            return numbers_of(values)
    return np.fromiter(values, object, len(values))


def _from_bytes(tensor: Tensor, data: memoryview) -> Array:
    if tensor.datatype != "BYTES":
        dtype = np.dtype(DTYPES[tensor.datatype])
        if len(data) % dtype.itemsize:
            raise tensor.refusal(f"has {len(data):,} bytes, which is no whole number of {tensor.datatype} values")
        values = np.frombuffer(data, dtype)
        return values.astype(object) if tensor.datatype == "BOOL" else values
    texts, end = [], 0
    while end < len(data):
        start = end + 4
        end = start + int.from_bytes(data[end:start], "little")
        if end > len(data):
            raise tensor.refusal("has a text that runs past its bytes")
        try:
            texts.append(str(data[start:end], "utf-8"))
        except UnicodeDecodeError:
            raise tensor.refusal(f"is not UTF-8 at value {len(texts) + 1}") from None
    return np.fromiter(texts, object, len(texts))


def write_tensor(name: str, values: Array | list[str], binary: bool) -> tuple[dict[str, Any], bytes]:
    """The tensor's JSON, and the bytes that follow the answer's JSON."""
    if isinstance(values, list):
        tensor: dict[str, Any] = {"name": name, "datatype": "BYTES", "shape": [len(values), 1]}
    else:
        tensor = {"name": name, "datatype": "FP64", "shape": values.shape}
    if not binary:
        return tensor | {"data": values if isinstance(values, list) else values.ravel().tolist()}, b""
    if isinstance(values, list):
        framed = {text: len(text.encode()).to_bytes(4, "little") + text.encode() for text in set(values)}
        data = b"".join(map(framed.__getitem__, values))
    else:
        data = values.tobytes()
    return tensor | {"parameters": {"binary_data_size": len(data)}}, data

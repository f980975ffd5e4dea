"""The codec of `infer`."""

from typing import Annotated, Any

import msgspec

from lossforge.errors import InvalidInput, suggest
from lossforge.runtime.arrays import Array, Floats
from lossforge.serving.protocols.v1.codecs import encode
from lossforge.serving.protocols.v2.tensors import Tensor, read_tensors, write_tensor
from lossforge.serving.request import ScoringRequest
from lossforge.tables import name_key
from lossforge.web.replies import Reply

JSON_LENGTH = "inference-header-content-length"


class Parameters(msgspec.Struct):
    binary_data: bool | None = None
    binary_data_output: bool = False


class Wanted(msgspec.Struct):
    name: str
    parameters: Parameters | None = None


class Infer(msgspec.Struct):
    inputs: Annotated[list[Tensor], msgspec.Meta(min_length=1)]
    outputs: list[Wanted] | None = None
    id: str | None = None
    parameters: Parameters | None = None


def infer(request: ScoringRequest) -> Reply:
    length = request.header(JSON_LENGTH.encode()) or str(len(request.body))
    if not (length.isdecimal() and len(length) < 20 and int(length) <= len(request.body)):
        raise InvalidInput("Inference-Header-Content-Length must be the number of bytes of JSON that start the body.")
    message = request.decode(request.body[: int(length)], Infer)
    request.weigh(sum(tensor.weight for tensor in message.inputs) + len(message.outputs or ()))
    cells = _read(request, message.inputs, read_tensors(message.inputs, memoryview(request.body)[int(length) :]))
    margins, predictions, labels = request.score(cells)

    results: dict[str, Array | list[str]] = {"prediction": predictions}
    if labels is not None:
        results["label"] = labels
    wanted = {each.name: each for each in message.outputs or map(Wanted, results)}
    results["margin"] = margins
    all_binary = bool(message.parameters and message.parameters.binary_data_output)
    outputs, tails, any_binary = [], [], False
    for name, each in wanted.items():
        if name not in results:
            raise InvalidInput(f"The model has no output {name[:200]!r}. {suggest(name, results)}", "outputs")
        binary = each.parameters.binary_data if each.parameters else None
        tensor, tail = write_tensor(name, results[name], all_binary if binary is None else binary)
        outputs.append(tensor)
        tails.append(tail)
        any_binary |= "data" not in tensor

    content: dict[str, Any] = {"model_name": request.model.name, "model_version": str(request.model.version)}
    if message.id is not None:
        content["id"] = message.id.encode(errors="replace").decode()
    if warnings := request.notes.warnings():
        content["parameters"] = {"warnings": "\n".join(warnings)}
    head = encode(content | {"outputs": outputs})
    if any_binary:
        return Reply(b"".join([head, *tails]), "application/octet-stream", {JSON_LENGTH: str(len(head))})
    return Reply(head)


def _read(request: ScoringRequest, tensors: list[Tensor], arrays: list[Array]) -> Floats:
    if len(tensors) == 1:
        array, fields = arrays[0], request.model.predictor.fields
        if array.ndim == 2 and array.shape[1] > 1:
            return request.read_matrix(array)
        if name_key(tensors[0].name) not in {name_key(field.name) for field in fields}:
            one_row = array.ndim < 2 and len(fields) > 1
            return request.read_matrix(array.reshape((1, array.size) if one_row else (array.size, 1)))
    columns: dict[str, Array | list[Any]] = {}
    for tensor, array in zip(tensors, arrays, strict=True):
        if array.ndim == 2 and array.shape[1] != 1:
            raise tensor.refusal("is one of several, so is one column: give it the shape [rows] or [rows, 1]")
        if tensor.name in columns:
            raise tensor.refusal("is given twice")
        columns[tensor.name] = array.ravel().tolist() if array.dtype == object else array.ravel()
    return request.read_columns(columns)

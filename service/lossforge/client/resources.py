"""Data sets, models, aliases, losses and keys. Each `list` fetches pages as they are reached."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, Unpack

from lossforge.client.bodies import FilePath, Table, body_of
from lossforge.client.connection import Connection, parse, route
from lossforge.client.options import Reading
from lossforge.client.results import Ref, spell
from lossforge.client.saving import Destination, saving
from lossforge.schemas.datasets import Dataset, DatasetSummary
from lossforge.schemas.keys import Key, KeyScope, NewKey
from lossforge.schemas.losses import LinkName, LossInfo, LossValues, ParamValue
from lossforge.schemas.report import Report
from lossforge.schemas.versions import Alias, Model, Version, VersionSummary

Loss = str | Mapping[str, Any]
Params = Mapping[str, ParamValue]


def objective_of(loss: Loss, params: Params | None) -> dict[str, Any]:
    """`loss` is a name, or a whole `objective`."""
    objective: dict[str, Any] = {"loss": loss} if isinstance(loss, str) else dict(loss)
    return objective | {"params": {**objective.get("params", {}), **params}} if params else objective


class _Resource:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection


class Datasets(_Resource):
    def upload(self, table: Table, *, name: str | None = None, **reading: Unpack[Reading]) -> Dataset:
        with body_of(table) as body:
            params = {"filename": name or body.filename, **reading}
            dataset = parse(Dataset, self._connection.call("POST", route("datasets"), body=body, params=params))
        self._connection.warn(dataset.warnings)
        return dataset

    def get(self, id: str) -> Dataset:
        return self._connection.get(Dataset, route("datasets", id))

    def list(self) -> Iterator[DatasetSummary]:
        return self._connection.items(DatasetSummary, route("datasets"))

    def delete(self, id: str) -> None:
        self._connection.call("DELETE", route("datasets", id))


class Models(_Resource):
    def get(self, ref: Ref) -> Version:
        return self._connection.get(Version, route("models", spell(ref)))

    def versions(self, name: str) -> Iterator[VersionSummary]:
        return self._connection.items(VersionSummary, route("models", name, "versions"))

    def report(self, ref: Ref) -> Report:
        return self._connection.get(Report, route("models", spell(ref), "report"))

    def save_report(self, ref: Ref, destination: Destination) -> None:
        """As one self-contained HTML page."""
        with saving(destination) as file:
            path = route("models", spell(ref), "report")
            self._connection.download(file, "GET", path, headers={"Accept": "text/html"})

    def trees(self, ref: Ref) -> list[dict[str, Any]]:
        trees: list[dict[str, Any]] = self._connection.call("GET", route("models", spell(ref), "trees")).json()["trees"]
        return trees

    def export(
        self, ref: Ref, destination: Destination, format: Literal["bundle", "xgboost", "onnx"] = "bundle"
    ) -> None:
        with saving(destination) as file:
            self._connection.download(file, "GET", route("models", spell(ref), "export"), params={"format": format})

    def import_bundle(self, name: str, path: FilePath) -> Version:
        """Add an exported bundle as the model's next version."""
        with body_of(path) as body:
            versions = route("models", name, "versions")
            return parse(Version, self._connection.call("POST", versions, body=body._replace(filename=None)))

    def delete(self, ref: Ref) -> None:
        """`name@3` deletes one version, and `name` all of them."""
        self._connection.call("DELETE", route("models", spell(ref)))

    def list(self) -> Iterator[Model]:
        return self._connection.items(Model, route("models"))


class Aliases(_Resource):
    def set(self, name: str, alias: str, version: int) -> Alias:
        path = route("models", name, "aliases", alias)
        return parse(Alias, self._connection.call("PUT", path, json={"version": version}))

    def list(self, name: str) -> Iterator[Alias]:
        return self._connection.items(Alias, route("models", name, "aliases"))

    def delete(self, name: str, alias: str) -> None:
        self._connection.call("DELETE", route("models", name, "aliases", alias))


class Losses(_Resource):
    def get(self, name: str) -> LossInfo:
        return self._connection.get(LossInfo, route("losses", name))

    def list(self) -> Iterator[LossInfo]:
        return self._connection.items(LossInfo, route("losses"))

    def evaluate(
        self,
        loss: Loss,
        label: Sequence[float],
        margin: Sequence[float] | Sequence[Sequence[float]],
        *,
        params: Params | None = None,
        columns: Mapping[str, Sequence[float]] | None = None,
    ) -> LossValues:
        query = {"objective": objective_of(loss, params), "label": label, "margin": margin, "columns": columns or {}}
        return parse(
            LossValues, self._connection.call("POST", route("losses", "evaluate"), json=query, repeatable=True)
        )

    def save(
        self,
        name: str,
        formula: str,
        task: Literal["regression", "binary"],
        *,
        params: Mapping[str, float] | None = None,
        link: LinkName | None = None,
        margins: Sequence[str] | None = None,
        predict: str | Mapping[str, str] | None = None,
        description: str = "",
    ) -> LossInfo:
        """Keep a formula under a name. `params` are its defaults."""
        loss = {"name": name, "formula": formula, "task": task, "link": link, "description": description}
        more = {"params": params or {}, "margins": margins, "predict": predict}
        return parse(LossInfo, self._connection.call("POST", route("losses"), json={**loss, **more}))

    def delete(self, name: str) -> None:
        self._connection.call("DELETE", route("losses", name))


class Keys(_Resource):
    def create(
        self,
        name: str,
        scopes: Sequence[KeyScope],
        *,
        requests_per_second: float | None = None,
        queued_jobs: int | None = None,
    ) -> NewKey:
        """The answer's `key` is the secret, which is never shown again."""
        spec = {"name": name, "scopes": scopes, "requests_per_second": requests_per_second, "queued_jobs": queued_jobs}
        return parse(NewKey, self._connection.call("POST", route("keys"), json=spec))

    def list(self) -> Iterator[Key]:
        return self._connection.items(Key, route("keys"))

    def revoke(self, id: str) -> None:
        self._connection.call("DELETE", route("keys", id))

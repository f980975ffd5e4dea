from dataclasses import replace
from pathlib import Path

from msgspec.json import encode

from lossforge import exports
from lossforge.api.work import as_json
from lossforge.bundle import Bundle
from lossforge.operations.models import import_bundle, load_bundle
from lossforge.runtime import logs
from lossforge.schemas.keys import Key
from lossforge.schemas.versions import AliasMove
from lossforge.store import Store
from lossforge.store.models import StoredVersion
from lossforge.web.json_bodies import parse_body
from lossforge.web.replies import Reply

_INERT_PAGE = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:"}


def page(store: Store, limit: int, cursor: str | None) -> Reply:
    return as_json(store.models.page(limit, cursor))


def get(store: Store, ref: str) -> Reply:
    return as_json(store.models.get(ref))


def versions(store: Store, name: str, limit: int, cursor: int | None) -> Reply:
    return as_json(store.models.versions(name, limit, cursor))


def add_version(store: Store, name: str, file: Path, by: str) -> Reply:
    version = import_bundle(store, name, file.read_bytes(), by)
    return as_json(store.models.get(f"{name}@{version}"), 201)


def move_alias(store: Store, name: str, alias: str, body: bytes | Path, key: Key) -> Reply:
    version = parse_body(body, AliasMove).version
    # Traffic must never be pointed at a bundle that will not load.
    load_bundle(store.blobs, store.models.resolve(f"{name}@{version}"))
    moved = store.models.move_alias(name, alias, version, key.name)
    logs.note("alias moved", key_id=key.id, model=name, alias=alias, version=version)
    return as_json(moved)


def report(store: Store, ref: str, as_page: bool) -> Reply:
    version = store.models.resolve(ref)
    bundle, headers = load_bundle(store.blobs, version), _naming(version) | {"Vary": "Accept"}
    if not as_page:
        return Reply(encode(bundle.report), headers=headers)
    from lossforge.reporting import render_html

    return Reply(render_html(version.model, version.version, bundle).encode(), "text/html", headers | _INERT_PAGE)


def trees(store: Store, ref: str) -> Reply:
    version = store.models.resolve(ref)
    each = b",".join(map(encode, load_bundle(store.blobs, version).trees()))
    return Reply(b'{"trees":[%b]}' % each, headers=_naming(version))


def export(store: Store, ref: str, format: exports.ExportFormat) -> Reply:
    version = store.models.resolve(ref)
    file = exports.export(load_bundle(store.blobs, version), format)
    name = f"{version.model}-{version.version}.{file.suffix.removeprefix('.')}"
    headers = _naming(version) | {"Content-Disposition": f'attachment; filename="{name}"'}
    return Reply(file.data, file.media_type, headers)


def load_for_scoring(store: Store, version: StoredVersion) -> tuple[Bundle, bytes]:
    """The bundle and its file, without the parts that only account for the model."""
    whole = load_bundle(store.blobs, version)
    unused: dict[str, object] = {"spec": {}, "curves": None, "metrics": {}, "train_metrics": {}, "warnings": []}
    bundle = replace(whole, card=whole.card.model_copy(update=unused), report={})
    return bundle, bundle.to_bytes()


def _naming(version: StoredVersion) -> dict[str, str]:
    return {"Lossforge-Model": version.model, "Lossforge-Version": str(version.version)}

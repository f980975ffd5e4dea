from pathlib import Path

from lossforge.api.work import as_json
from lossforge.runtime import logs
from lossforge.schemas.keys import Key, KeySpec
from lossforge.store import Store
from lossforge.web.json_bodies import parse_body
from lossforge.web.replies import Reply


def create(store: Store, body: bytes | Path, key: Key) -> Reply:
    new = store.keys.add(parse_body(body, KeySpec), key.name)
    logs.note("key created", key_id=key.id, subject=new.id, scopes=new.scopes)
    return as_json(new, 201, {"Cache-Control": "no-store"})

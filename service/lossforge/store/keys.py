"""API keys. A secret is 256 random bits, so a plain hash is enough to keep it from a reader of the database."""

import hashlib
import secrets

import sqlalchemy as sa

from lossforge.errors import NotFound
from lossforge.schemas.keys import Key, KeySpec, NewKey
from lossforge.schemas.pages import Page
from lossforge.store.database import Database
from lossforge.store.schema import keys, new_id


class Keys:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, spec: KeySpec, by: str) -> NewKey:
        secret = f"lf_{secrets.token_hex(32)}"
        insert = keys.insert().values(**dict(spec), id=new_id("key"), sha256=_hash(secret.encode()), created_by=by)
        with self._database.write() as connection:
            return NewKey(**connection.execute(insert.returning(keys)).mappings().one(), key=secret)

    def find(self, secret: bytes) -> Key | None:
        row = self._database.row(sa.select(keys).where(keys.c.sha256 == _hash(secret)))
        return Key(**row) if row else None

    def page(self, limit: int, cursor: str | None = None) -> Page[Key]:
        return self._database.page(sa.select(keys), keys.c.id, limit, cursor, lambda rows: [Key(**row) for row in rows])

    def revoke(self, id: str) -> None:
        with self._database.write() as connection:
            if not connection.execute(keys.delete().where(keys.c.id == id)).rowcount:
                raise NotFound("There is no key with that id. GET /v1/keys lists them.")


def _hash(secret: bytes) -> str:
    return hashlib.sha256(secret).hexdigest()

"""What differs between SQLite and PostgreSQL: how each is opened, and what shows that it was set up wrongly."""

from typing import Any, Protocol

import msgspec
import sqlalchemy as sa
from pydantic_core import to_json

from lossforge.errors import InvalidInput, Misconfigured
from lossforge.settings import Settings

WITHOUT_SQLITE = "Use another build of Python, or set LOSSFORGE_DATABASE_URL to a PostgreSQL database."
WAIT_SECONDS = 20
OPTIONS: dict[str, Any] = {
    "json_serializer": lambda value: to_json(value, inf_nan_mode="null").decode(),
    "json_deserializer": msgspec.json.decode,
    "hide_parameters": True,
    "pool_size": 5,
    "max_overflow": 10,
    "pool_timeout": WAIT_SECONDS,
    "pool_use_lifo": True,
}


class Engine(Protocol):
    engine: sa.Engine
    name: str  # For operators. It holds no password.

    def begin(self, connection: sa.Connection, lock: str | None) -> None:
        """The first step of a transaction that writes."""

    def prepare_migration(self, connection: sa.Connection, first: bool) -> None: ...

    def check_writable(self, connection: sa.Connection) -> None: ...

    def is_lasting(self, error: BaseException) -> bool:
        """Whether the driver's error will stay until an operator acts."""


def open_engine(settings: Settings) -> Engine:
    url = _url(settings)
    if url.get_backend_name() == "sqlite":
        try:
            from lossforge.store.engines.sqlite import Sqlite
        except ImportError as error:
            raise Misconfigured(f"This Python cannot load SQLite 3.35 or newer ({error}). {WITHOUT_SQLITE}") from None
        return Sqlite(url)
    try:
        from lossforge.store.engines.postgresql import Postgresql
    except ImportError:
        raise InvalidInput("PostgreSQL needs a driver: pip install 'lossforge[postgres]'.") from None
    return Postgresql(url, settings.lease_seconds)


def _url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        path = settings.data_dir / "lossforge.db"
        if not path.exists():
            path.touch(mode=0o600)  # SQLite would let every user of the machine read it.
        return sa.URL.create("sqlite", database=str(path))
    scheme = settings.database_url.partition("://")[0].partition("+")[0]
    if scheme not in ("sqlite", "postgres", "postgresql") or "://" not in settings.database_url:
        raise InvalidInput("LOSSFORGE_DATABASE_URL must start with postgresql:// or sqlite:///.")
    malformed = InvalidInput(
        "LOSSFORGE_DATABASE_URL must be postgresql://USER:PASSWORD@HOST:PORT/NAME or sqlite:///FILE. "
        "In a password, write @ as %40."
    )
    try:
        url = sa.make_url(settings.database_url)
    except (ValueError, sa.exc.ArgumentError):
        raise malformed from None
    if "@" in (url.host or "") or (scheme == "sqlite" and (url.host or url.database in (None, "", ":memory:"))):
        raise malformed
    return url.set(drivername="sqlite" if scheme == "sqlite" else "postgresql+psycopg")

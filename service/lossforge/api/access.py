"""Who is calling, and whether they may. Keys are remembered briefly, so that scoring needs no database."""

import hmac
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from time import monotonic

from starlette.types import Scope

from lossforge.errors import Forbidden, TooManyRequests, Unauthorized
from lossforge.runtime.refreshing import RefreshingCache
from lossforge.schemas.keys import Key
from lossforge.store.keys import Keys

# No key can be revoked while the database is away, so known keys keep scoring for this long.
OUTAGE_SECONDS = 600

_ADMIN = Key(id="admin", name="admin", scopes=["admin"], created_at=datetime.fromtimestamp(0, UTC))


@dataclass(slots=True)
class _TokenBucket:
    """Holds one second's worth of requests."""

    tokens: float = math.inf
    filled: float = 0.0

    def take(self, rate: float) -> None:
        now = monotonic()
        self.tokens, self.filled = min(self.tokens + (now - self.filled) * rate, max(rate, 1)), now
        if self.tokens < 1:
            wait = math.ceil((1 - self.tokens) / rate)
            raise TooManyRequests(f"This key may make {rate:g} requests a second. Slow down.", wait)
        self.tokens -= 1


class Access:
    """Belongs to one event loop."""

    def __init__(self, keys: Keys, admin_key: str, default_rate: float) -> None:
        self._keys = keys
        self._admin_secret = admin_key.encode()
        self._default_rate = default_rate
        self._known = RefreshingCache(self._look_up, outage_seconds=OUTAGE_SECONDS)
        self._buckets: defaultdict[str, _TokenBucket] = defaultdict(_TokenBucket)

    async def admit(self, scope: Scope, needs: Sequence[str]) -> Key:
        """The caller's key, if it has one of the scopes in `needs` and is within its rate."""
        key = await self.identify(scope)
        first_look = "lossforge.key_id" not in scope
        scope["lossforge.key_id"] = key.id
        if "admin" not in key.scopes and not set(needs).intersection(key.scopes):
            wanted = " or ".join(f"`{need}`" for need in needs)
            raise Forbidden(f"This route needs a key with the scope {wanted}. Yours has: {', '.join(key.scopes)}.")
        if first_look:
            self._buckets[key.id].take(key.requests_per_second or self._default_rate)
        return key

    async def identify(self, scope: Scope) -> Key:
        secret = _bearer(scope)
        return _ADMIN if hmac.compare_digest(secret, self._admin_secret) else await self._known.get(secret)

    def forget(self, key_id: str) -> None:
        self._known.discard(lambda key: key.id == key_id)
        self._buckets.pop(key_id, None)

    def _look_up(self, secret: bytes) -> Key:
        if key := self._keys.find(secret):
            return key
        raise Unauthorized("This key is unknown or has been revoked.")


def _bearer(scope: Scope) -> bytes:
    headers: list[tuple[bytes, bytes]] = scope["headers"]
    for name, value in headers:
        if name == b"authorization" and value[:7].lower() == b"bearer ":
            return value[7:].strip()
    raise Unauthorized("Send a key, as `Authorization: Bearer KEY`. `lossforge key` prints the admin key.")

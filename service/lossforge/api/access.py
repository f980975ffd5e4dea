"""Who is calling, and whether they may. Keys are remembered briefly, so that scoring needs no database."""

import asyncio
import hmac
import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from time import monotonic

from starlette.types import Scope

from lossforge.errors import Forbidden, TooManyRequests, Unauthorized, Unavailable
from lossforge.schemas.keys import Key
from lossforge.store.keys import Keys

# A key is checked in the background once REFRESH_SECONDS old, and before use once TRUST_SECONDS old.
REFRESH_SECONDS, TRUST_SECONDS = 0.75, 1.5
# No key can be revoked while the database is away, so known keys keep scoring for this long.
OUTAGE_SECONDS = 600

_ADMIN = Key(id="admin", name="admin", scopes=["admin"], created_at=datetime.fromtimestamp(0, UTC))


@dataclass(slots=True)
class _Caller:
    """A key, and its bucket of requests: it holds one second's worth, and refills at `rate`."""

    key: Key
    rate: float
    checked: float
    confirmed: float
    tokens: float = math.inf
    filled: float = 0.0


class Access:
    """Belongs to one event loop."""

    def __init__(self, keys: Keys, admin_key: str, default_rate: float) -> None:
        self._keys = keys
        self._admin_secret = admin_key.encode()
        self._admin = _Caller(_ADMIN, default_rate, math.inf, math.inf)
        self._default_rate = default_rate
        self._callers: dict[bytes, _Caller] = {}
        self._checks: dict[bytes, asyncio.Task[_Caller | None]] = {}
        # Strangers have threads of their own, so that a flood of wrong keys does not delay the known ones.
        self._for_known, self._for_strangers = ThreadPoolExecutor(2, "keys"), ThreadPoolExecutor(2, "keys")

    async def admit(self, scope: Scope, needs: Sequence[str]) -> Key:
        """The caller's key, if it has one of the scopes in `needs` and is within its rate."""
        caller = await self.identify(scope)
        key = caller.key
        first_look = "lossforge.key_id" not in scope
        scope["lossforge.key_id"] = key.id
        if "admin" not in key.scopes and not set(needs).intersection(key.scopes):
            wanted = " or ".join(f"`{need}`" for need in needs)
            raise Forbidden(f"This route needs a key with the scope {wanted}. Yours has: {', '.join(key.scopes)}.")
        if first_look:
            now = monotonic()
            caller.tokens = min(caller.tokens + (now - caller.filled) * caller.rate, max(caller.rate, 1))
            caller.filled = now
            if caller.tokens < 1:
                wait = math.ceil((1 - caller.tokens) / caller.rate)
                raise TooManyRequests(f"This key may make {caller.rate:g} requests a second. Slow down.", wait)
            caller.tokens -= 1
        return key

    async def identify(self, scope: Scope) -> _Caller:
        secret = _bearer(scope)
        if hmac.compare_digest(secret, self._admin_secret):
            return self._admin
        if caller := self._callers.get(secret):
            age = monotonic() - caller.checked
            if age < TRUST_SECONDS:
                if age > REFRESH_SECONDS:
                    self._check(secret)
                return caller
        if caller := await asyncio.shield(self._check(secret)):
            return caller
        raise Unauthorized("This key is unknown or has been revoked.")

    def forget(self, key_id: str) -> None:
        self._callers = {secret: caller for secret, caller in self._callers.items() if caller.key.id != key_id}

    def _check(self, secret: bytes) -> asyncio.Task[_Caller | None]:
        if secret not in self._checks:
            check = self._checks[secret] = asyncio.create_task(self._look_up(secret))
            check.add_done_callback(lambda task: task.cancelled() or task.exception())
        return self._checks[secret]

    async def _look_up(self, secret: bytes) -> _Caller | None:
        started, known = monotonic(), self._callers.get(secret)
        threads = self._for_known if known else self._for_strangers
        try:
            key = await asyncio.get_running_loop().run_in_executor(threads, self._keys.find, secret)
        except Unavailable:
            if known is None or started - known.confirmed > OUTAGE_SECONDS:
                raise
            known.checked = monotonic()
            return known
        finally:
            del self._checks[secret]
        if key is None:
            self._callers.pop(secret, None)
            return None
        if known:
            known.checked = known.confirmed = started
            return known
        self._callers[secret] = _Caller(key, key.requests_per_second or self._default_rate, started, started)
        return self._callers[secret]


def _bearer(scope: Scope) -> bytes:
    headers: list[tuple[bytes, bytes]] = scope["headers"]
    for name, value in headers:
        if name == b"authorization" and value[:7].lower() == b"bearer ":
            return value[7:].strip()
    raise Unauthorized("Send a key, as `Authorization: Bearer KEY`. `lossforge key` prints the admin key.")

import asyncio
import threading
from functools import cache

import pytest

from lossforge.errors import NotFound, Unavailable
from lossforge.runtime import refreshing
from lossforge.serving.cache import ScorerCache
from lossforge.serving.loaded import LoadedModel, VersionKey
from tests.support.bundles import make_bundle

bundle = cache(make_bundle)


class Source:
    def __init__(self):
        self.refs, self.loads, self.resolves, self.failure = {"m@live": 1}, [], 0, None
        self.resolving, self.loading = threading.Event(), threading.Event()
        self.resolving.set()
        self.loading.set()

    def resolve(self, ref):
        self.resolves += 1
        version = self.refs.get(ref)
        assert self.resolving.wait(30)
        if self.failure:
            raise self.failure
        if version is None:
            raise NotFound(ref)
        return VersionKey("m", version, "")

    def load(self, key):
        self.loads.append(key.version)
        assert self.loading.wait(30)
        if key.version < 0:
            raise Unavailable("damaged")
        return LoadedModel(key, bundle(), b"")


class Scene:
    """A cache, its source, and a clock that moves only when told."""

    def __init__(self, max_bytes=2**30):
        self.now, self.source = 100.0, Source()
        self.cache = ScorerCache(self.source, max_bytes)

    def clock(self):
        self.now += 1e-9
        return self.now

    async def version(self, after=0.0, ref="m@live"):
        self.now += after
        return (await self.cache.get(ref)).version


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def scene(monkeypatch):
    scene = Scene()
    monkeypatch.setattr(refreshing, "monotonic", scene.clock)
    return scene


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.001)


pytestmark = pytest.mark.anyio


async def test_a_crowd_shares_one_look_up_and_one_load(scene):
    assert await asyncio.gather(*(scene.version() for _ in range(50))) == [1] * 50
    assert await scene.version(after=0.1) == 1
    assert (scene.source.resolves, scene.source.loads) == (1, [1])


async def test_the_old_version_answers_while_the_new_one_loads(scene):
    await scene.version()
    scene.source.refs["m@live"] = 2
    scene.source.loading.clear()
    assert await scene.version(after=0.6) == 1
    await until(lambda: scene.source.loads == [1, 2])
    assert await scene.version(after=0.5) == 1
    late = asyncio.ensure_future(scene.version(after=0.8))
    await asyncio.sleep(0.01)
    scene.source.loading.set()
    assert await late == 2


async def test_an_idle_reference_is_checked_before_use(scene):
    await scene.version()
    scene.source.refs["m@live"] = 2
    assert await scene.version(after=1.9) == 2


async def test_a_local_change_shows_at_once_even_past_a_check_in_flight(scene):
    await scene.version()
    scene.source.resolving.clear()
    await scene.version(after=0.6)
    await until(lambda: scene.source.resolves == 2)
    scene.source.refs["m@live"] = 2
    scene.cache.invalidate()
    scene.source.resolving.set()
    assert [await scene.version(), await scene.version()] == [2, 2]


@pytest.mark.parametrize("failure", [Unavailable("away"), OSError("away")])
async def test_the_last_known_version_answers_while_the_source_fails(scene, failure):
    await scene.version()
    scene.source.failure = failure
    assert await scene.version(after=60) == 1
    with pytest.raises(type(failure)):
        await scene.version(ref="other")


async def test_the_last_known_version_answers_while_the_source_hangs(scene, monkeypatch):
    monkeypatch.setattr(refreshing, "PATIENCE_SECONDS", 0.01)
    await scene.version()
    scene.source.resolving.clear()
    assert [await scene.version(after=60), await scene.version(after=60)] == [1, 1]
    scene.source.resolving.set()


@pytest.mark.parametrize(("version", "error"), [(None, NotFound), (-1, Unavailable)])
async def test_a_deleted_or_damaged_version_is_not_served(scene, version, error):
    await scene.version()
    scene.source.refs["m@live"] = version
    for _ in range(2):
        with pytest.raises(error):
            await scene.version(after=1.9)
    scene.source.refs["m@live"] = 3
    assert await scene.version() == 3


async def test_the_least_recently_used_version_makes_room():
    size = LoadedModel(VersionKey("m", 1, ""), bundle(), b"").bytes
    scene = Scene(2 * size)
    scene.source.refs = {str(version): version for version in range(1, 4)}
    for ref in "121312":
        assert await scene.version(ref=ref) == int(ref)
        assert scene.cache.bytes <= 2 * size
    assert scene.source.loads == [1, 2, 3, 2]


async def test_a_name_in_steady_use_never_waits_for_a_source_that_hangs(scene):
    await scene.version()
    scene.source.resolving.clear()
    async with asyncio.timeout(5):  # a wait of a second for each would take longer
        assert [await scene.version(after=0.5) for _ in range(20)] == [1] * 20
    scene.source.resolving.set()


async def test_an_outage_ends_the_trust_in_a_value_and_an_unknown_name_is_not_kept_waiting(scene, monkeypatch):
    monkeypatch.setattr(refreshing, "PATIENCE_SECONDS", 0.01)
    keys = refreshing.RefreshingCache(scene.source.resolve, outage_seconds=600)
    known = await keys.get("m@live")
    monkeypatch.setattr(refreshing, "GIVE_UP_SECONDS", 0.01)
    scene.source.resolving.clear()
    scene.now += 599
    assert await keys.get("m@live") == known
    scene.now += 2
    for name in ("m@live", "other"):
        with pytest.raises(Unavailable):
            await keys.get(name)
    scene.source.resolving.set()


async def test_a_discarded_value_is_not_used_in_an_outage(scene):
    keys = refreshing.RefreshingCache(scene.source.resolve)
    revoked = await keys.get("m@live")
    keys.discard(lambda value: value == revoked)
    scene.source.failure = Unavailable("away")
    with pytest.raises(Unavailable):
        await keys.get("m@live")

"""How a waiting worker hears of a new job.

SQL holds the jobs, and a worker looks there whenever its wait ends, with news or without. So the queue only makes
pick-up prompt: if Redis is away or comes back empty, jobs start up to a second later, and none is lost.
"""

import logging
import time

from lossforge.errors import InvalidInput
from lossforge.runtime import logs
from lossforge.settings import Settings

LIST = "lossforge:jobs"


class Queue:
    """Without Redis, a wait is a short sleep: shortest while jobs have been coming."""

    def __init__(self) -> None:
        self._busy_until = 0.0

    def push(self, job_id: str) -> None:
        pass

    def wait(self, after_job: bool) -> None:
        """Return when SQL is worth another look."""
        if after_job:
            self._busy_until = time.monotonic() + 10
        else:
            time.sleep(0.015 if time.monotonic() < self._busy_until else 0.05)

    def reachable(self) -> bool | None:
        """None where there is no server to reach."""
        return None


class RedisQueue(Queue):
    def __init__(self, url: str) -> None:
        import redis
        from redis.backoff import NoBackoff
        from redis.retry import Retry

        super().__init__()
        self._errors = (redis.RedisError, OSError)
        self._rest_until = 0.0
        try:
            self._redis = redis.Redis.from_url(
                url, socket_connect_timeout=0.5, socket_timeout=2, retry=Retry(NoBackoff(), 0)
            )
        except ValueError:
            raise InvalidInput(
                "LOSSFORGE_REDIS_URL must be redis://:PASSWORD@HOST:PORT/NUMBER, or start with rediss:// or unix://."
            ) from None

    def push(self, job_id: str) -> None:
        self._call("LPUSH", LIST, job_id)

    def wait(self, after_job: bool) -> None:
        if not (self._call("RPOP", LIST) if after_job else self._call("BRPOP", LIST, 1)):
            super().wait(after_job)

    def reachable(self) -> bool:
        return self._call("PING")

    def _call(self, *command: str | int) -> bool:
        """Whether Redis answered. After a failure it is left alone for a while, so that callers do not wait on it."""
        if time.monotonic() < self._rest_until:
            return False
        try:
            self._redis.execute_command(*command)  # type: ignore[no-untyped-call]
        except self._errors as error:
            if not self._rest_until:
                # Unlike other libraries' messages, these cannot quote users' data: Redis is sent only jobs' ids.
                logs.note("Redis cannot be used; jobs go on without it", logging.WARNING, cause=str(error))
            self._rest_until = time.monotonic() + 3
            return False
        if self._rest_until:
            logs.note("Redis is answering again")
            self._rest_until = 0.0
        return True


def open_queue(settings: Settings) -> Queue:
    return RedisQueue(settings.redis_url) if settings.redis_url else Queue()

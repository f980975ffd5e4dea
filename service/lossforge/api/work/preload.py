"""Imported by the pool's fork server alone, so that each process starts with the libraries loaded."""

import importlib

from lossforge.operations.registry import built_ins
from lossforge.schemas.specs import JobSpec
from lossforge.settings import read_settings
from lossforge.web.json_bodies import adapter

settings = read_settings()
modules = [f"lossforge.api.work.{name}" for name in ("datasets", "jobs", "keys", "losses", "models")]
modules += ["lossforge.serving.preload", "lossforge.operations.submit"]
modules += ["psycopg"] if (settings.database_url or "").startswith("postgres") else []
modules += ["redis"] if settings.redis_url else []
for module in modules:
    importlib.import_module(module)
built_ins()
adapter(JobSpec)

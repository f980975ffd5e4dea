"""A worker: it claims jobs, and runs each in a child process under a lease."""

from lossforge_workers.runner.worker import Worker, alive_on_this_host

__all__ = ["Worker", "alive_on_this_host"]

"""Processes for the work that could hold up, or bring down, the process that answers requests.

A thread cannot do this job: one long call into a library holds the GIL, and nothing can stop it or free its memory.
"""

from lossforge.runtime.pool.messages import Rerun
from lossforge.runtime.pool.pool import UNLIMITED, Allowance, OutOfMemory, OverAllowance, ProcessPool

__all__ = ["UNLIMITED", "Allowance", "OutOfMemory", "OverAllowance", "ProcessPool", "Rerun"]

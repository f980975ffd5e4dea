"""Imported by the fork server alone, so that each child starts with the libraries loaded and the kernels compiled.

A fork after OpenMP or polars has started threads hangs, so nothing here may train or touch a frame.
"""

import gc
import signal
import sys

from lossforge_workers.runner import warmup

# A supervisor may signal the whole process group. The worker decides when its job stops.
signal.signal(signal.SIGTERM, signal.SIG_IGN)
signal.signal(signal.SIGINT, signal.SIG_IGN)

try:
    warmup.warm(kernels=warmup.is_compiled())
except (ImportError, ValueError) as error:  # XGBoost's is a ValueError, as on a Mac without OpenMP.
    sys.exit(f"A library that jobs need cannot be loaded. {type(error).__name__}: {error}")
gc.freeze()  # A collection in the child would otherwise copy every page that holds an object.

"""Lossforge's own scoring routes: `predict`, `batch` and `explain`."""

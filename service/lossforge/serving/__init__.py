"""Scoring over HTTP: our own routes, the standard protocols, and the cache of models behind them."""

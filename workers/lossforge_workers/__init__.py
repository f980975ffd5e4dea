"""The processes that train, evaluate and score for the Lossforge service."""

"""Algorithms: each makes one generation from the last."""

"""Doing a study's runs: in which order, on which workers, and which may be reused."""

"""Encodings, initializations, selection schemes, crossovers and mutations."""

"""Finds the rows whose labels look wrong."""

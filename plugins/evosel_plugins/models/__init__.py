"""Selecting for the user's own model."""

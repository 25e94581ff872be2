"""Fitnesses that need no model of the user's."""

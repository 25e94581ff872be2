"""Strategies, their components, and the registry that names them."""

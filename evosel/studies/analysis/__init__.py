"""A study's runs as tables of numbers, and the statistical tests on them."""

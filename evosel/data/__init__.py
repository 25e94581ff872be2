"""The table, the subsets of it, and the limits on them."""

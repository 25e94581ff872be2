"""The search for the rows that the user's own model needs."""

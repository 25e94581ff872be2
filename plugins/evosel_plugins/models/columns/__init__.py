"""The search for the columns that the user's own model needs."""

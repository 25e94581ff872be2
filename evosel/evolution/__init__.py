"""The search: one loop on a DEAP toolbox, and what surrounds it."""

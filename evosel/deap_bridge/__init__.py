"""DEAP's individuals, operators and per-individual aliases, on evosel's batches."""

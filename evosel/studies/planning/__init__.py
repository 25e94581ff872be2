"""From `ablate`'s arguments to the variants, baselines, budgets and data sets of a study."""

"""One method on one split of a table, which is the step that `estimate` and `ablate` share."""

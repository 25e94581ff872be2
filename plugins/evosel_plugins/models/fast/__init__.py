"""Fast scorers: they give the score of some kinds of model without fitting it the slow way."""

"""Models trained on a subset, and the scikit-learn estimators."""

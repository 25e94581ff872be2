"""The pilot that only `model_needs` uses."""

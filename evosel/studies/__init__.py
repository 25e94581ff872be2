"""Honest comparisons: held-out estimates, ablation studies and the bias check."""

from evosel.studies.held_out import Estimate, estimate

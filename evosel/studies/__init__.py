"""Honest comparisons: held-out estimates, studies of methods, and the bias check."""

from evosel.studies.ablation import ablate
from evosel.studies.bias import bias_check
from evosel.studies.file import ablate_file
from evosel.studies.held_out import Estimate, estimate
from evosel.studies.methods import Kept
from evosel.studies.scoring import HeldOut
from evosel.studies.study import Study

__all__ = [
    "Estimate",
    "HeldOut",
    "Kept",
    "Study",
    "ablate",
    "ablate_file",
    "bias_check",
    "estimate",
]

"""Honest comparisons: held-out estimates, ablation studies and the bias check."""

from evosel.studies.ablation import ablate
from evosel.studies.bias import bias_check
from evosel.studies.file import ablate_file
from evosel.studies.held_out import Estimate, estimate
from evosel.studies.study import Study

"""Honest comparisons: held-out estimates, studies of methods, and the bias check.

`ablate` goes through the packages in this order: `planning`, `running` (which does `trials` and
writes to `storage`), `analysis` and `reporting`. `estimate` needs only `trials` and the workers.
`design.py` and `outline.py` describe a study to all of them.
"""

from evosel.studies.ablation import ablate
from evosel.studies.bias import bias_check
from evosel.studies.estimation import Estimate, estimate
from evosel.studies.file import ablate_file
from evosel.studies.study import Study
from evosel.studies.trials.methods import Kept
from evosel.studies.trials.scoring import HeldOut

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

"""Fits the rule, which is the baseline, on the stored examples."""

from intentcast.evaluation.time_split import TimeSplit
from intentcast.models.forecast import Forecast
from intentcast.models.rule import Rule
from intentcast.run import Run
from intentcast.storage.tables import EXAMPLES
from intentcast.training.fit_forecast import Positives
from intentcast.training.fit_rule import fit_rule

# With fewer positives, the fitted coefficients are noisier than the fixed ones.
_FEWEST_BUYERS = 30


def fit_baseline(run: Run, split: TimeSplit) -> tuple[Rule, Forecast] | None:
    """Return the rule fitted on all labelled days, whatever a recipe's cut or section, or None with too few buyers."""
    known = run.read(run.own(EXAMPLES[split.target]), split.labelled).where(split.is_known)
    buyers = known.where("label").select("person_id").distinct().count()
    if buyers < _FEWEST_BUYERS or known.where(~known.label).isEmpty():
        return None
    return fit_rule(known, split.target), Positives(known, split.target).forecast()

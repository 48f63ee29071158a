"""The results of training and testing one challenger, from which the gate decides and its model card is written."""

from dataclasses import dataclass
from datetime import date

from intentcast.config.feature_spec import FeatureSpec
from intentcast.errors import listing
from intentcast.evaluation.gate import CHALLENGER, CHAMPION
from intentcast.evaluation.leaks import Leak
from intentcast.evaluation.metrics import Slice
from intentcast.evaluation.revenue import RevenueMetrics
from intentcast.evaluation.slices import EVERYONE
from intentcast.evaluation.time_split import Buyers, TimeSplit
from intentcast.models.forecast import Forecast
from intentcast.models.rule import RULE
from intentcast.training.fitted import Fitted
from intentcast.training.second_fit import SecondFit
from intentcast.training.tune import Trial


@dataclass(frozen=True)
class Evidence:
    split: TimeSplit
    buyers: Buyers
    spec: FeatureSpec
    tested: Fitted
    """Fitted without the test period. The figures are of this one."""
    second: Fitted
    """Fitted on all labelled days."""
    second_fit: SecondFit
    trials: list[Trial]
    slices: dict[str, Slice]
    forecast: Forecast
    """The one that is registered with `final`."""
    revenue: dict[str, RevenueMetrics]
    """The challenger's and the rule's, or none if the target or the logs have no revenue."""
    importances: dict[str, float]
    leaks: list[Leak]
    reasons: list[str]
    champion: int
    champion_is_rule: bool
    new_attributes: list[str]
    """Those that the champion was trained without."""

    @property
    def final(self) -> Fitted:
        """The fit that is registered."""
        return self.tested if self.second_fit.faults else self.second

    @property
    def last_day(self) -> date:
        """The last day of logs that the registered fit saw."""
        return self.split.last_training_day if self.second_fit.faults else self.split.last_day

    @property
    def verdict(self) -> str:
        if self.reasons:
            return f"{'It cannot be promoted' if self.leaks else 'The gate refused it'}. {' '.join(self.reasons)}"
        everyone = self.slices[EVERYONE]
        found = f"It passed the gate, with an AUC of {everyone.models[CHALLENGER].auc:.3f} and no leak found."
        doubt = f" {everyone.buyers} {self.split.target.positives} are too few to be sure of its lead."
        return found + (doubt if everyone.too_few else "")

    @property
    def on_revenue(self) -> str:
        """How well it forecast revenue in the test period, or an empty string if that was not tested."""
        if not self.revenue:
            return ""
        own, rule = self.revenue[CHALLENGER], self.revenue[RULE]
        return (
            f"Its expected revenue has a normalised Gini of {own.gini:.3f}, against the rule's {rule.gini.value:.3f}, "
            f"and adds up to {own.predicted_over_actual:.2f} times the actual revenue."
        )

    @property
    def provenance(self) -> str:
        split = self.split
        return (
            f"The figures are of a fit on the logs up to {split.last_training_day}, tested on {split.test[0]} to "
            f"{split.test[-1]}. {self.comparison} {self.second_fit} It has seen the logs up to {self.last_day}. "
            f"{self.on_revenue}"
        ).strip()

    @property
    def comparison(self) -> str:
        """How it was compared with the champion, or why it was not."""
        champion = f"The champion was version {self.champion}"
        if self.champion_is_rule:
            return f"{champion}, the rule."
        if CHAMPION not in self.slices[EVERYONE].models:
            return f"{champion}, which has the same recipe, so the comparison with it does not apply."
        without = f" without {listing(self.new_attributes)}," if self.new_attributes else ""
        return f"{champion}, whose recipe was fitted again{without} to the same day."

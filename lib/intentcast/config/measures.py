"""The numbers that a night knows of each person, by which a segment can select and rank its members."""

from typing import Literal, NamedTuple

from intentcast.schemas import Target


class Measure(NamedTuple):
    """Where a number comes from, and who has it."""

    target: Target | None
    """The target whose model gives it, or None if it is counted from the logs."""
    needs_a_visit: bool


MEASURES = {
    "percentile": Measure(Target.VISITOR, True),
    "probability": Measure(Target.VISITOR, True),
    "expected_revenue": Measure(Target.VISITOR, True),
    "churn_probability": Measure(Target.CHURN, True),
    "customer_percentile": Measure(Target.CUSTOMER, False),
    "customer_probability": Measure(Target.CUSTOMER, False),
    "customer_expected_revenue": Measure(Target.CUSTOMER, False),
    "past_revenue": Measure(None, False),
    "past_revenue_percentile": Measure(None, False),
    "orders": Measure(None, False),
    "days_since_order": Measure(None, False),
    "basket_value": Measure(None, True),
}

Ranking = Literal[
    "probability",
    "expected_revenue",
    "churn_probability",
    "customer_probability",
    "customer_expected_revenue",
    "past_revenue",
    "orders",
    "days_since_order",
    "basket_value",
]
"""The measures other than percentiles."""

PROBABILITIES = {
    Target.VISITOR: "probability",
    Target.CHURN: "churn_probability",
    Target.CUSTOMER: "customer_probability",
}
REVENUES = {Target.VISITOR: "expected_revenue", Target.CUSTOMER: "customer_expected_revenue"}


class Bound(NamedTuple):
    """A `min_` or `max_` key of one of the `MEASURES`."""

    measure: str
    is_min: bool
    limit: float

    @property
    def is_exclusive(self) -> bool:
        """A maximum percentile is exclusive, so that bands of percentiles do not overlap."""
        return not self.is_min and self.measure.endswith("percentile")

"""What a version holds beside its classifier, to turn that classifier's output into forecasts."""

from typing import Self

from pydantic import BaseModel

from intentcast.models.amount import Amount
from intentcast.models.bundle import Bundle

_FILE = "forecast.json"


class Forecast(BaseModel):
    """A version that was registered without one has these defaults: no expected revenue, and no level correction."""

    is_complement: bool = False
    """Whether the published probability is that of a negative label, as it is for `churn`."""
    maturity: list[float] = []
    """For each day of the horizon, the share of the positive labels in training that were known by its end."""
    amount: Amount | None = None

    @classmethod
    def in_bundle(cls, bundle: Bundle) -> Self:
        return cls.model_validate_json(bundle.file(_FILE) or "{}")

    def added_to(self, bundle: Bundle) -> Bundle:
        return bundle.with_file(_FILE, self.model_dump_json())

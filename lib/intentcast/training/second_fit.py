"""Compares the refit on all labelled days with the fit that was tested, on the holdout of both."""

from dataclasses import dataclass
from math import log
from typing import Self

import numpy as np
import pyarrow as pa

from intentcast.evaluation.evaluate import evaluate_arrays
from intentcast.evaluation.gate import TOLERATED_LOSS
from intentcast.evaluation.metrics import Estimate, Slice, estimate
from intentcast.models.bundle import Model
from intentcast.models.inputs.raw import column

TESTED, SECOND = "tested", "second"

# A loss of AUC this large counts even where there are too few buyers to be sure of it.
_GROSS_LOSS = 0.05
_TOLERATED_BIAS = 1.5
_TOLERATED_LOG_LOSS = 1.05


@dataclass(frozen=True)
class SecondFit:
    validation: Slice | None
    """The metrics of both fits on the validation people, or None if a score of the second is not finite."""
    positives: str = "buyers"

    @classmethod
    def check(cls, tested: Model, second: Model, sample: pa.Table, positives: str = "buyers") -> Self:
        """Evaluate both models on `sample`, which holds labelled, weighted examples of the validation people."""
        scores = {TESTED: tested.predict(sample), SECOND: second.predict(sample)}
        if not np.isfinite(scores[SECOND]).all():
            return cls(None)
        people = sample["person_id"].combine_chunks().dictionary_encode().indices.to_numpy()
        return cls(evaluate_arrays(people, column(sample, "label") > 0, scores, column(sample, "weight")), positives)

    @property
    def lead(self) -> Estimate | None:
        """The second fit's AUC minus the tested fit's."""
        return self.validation.models[SECOND].lead_over(self.validation.models[TESTED]) if self.validation else None

    @property
    def faults(self) -> list[str]:
        """The reasons why the tested fit must serve instead. The list is empty if the second fit matches it."""
        if self.validation is None or (lead := self.lead) is None:
            return ["some of its scores are not numbers"]
        tested, second, found = self.validation.models[TESTED], self.validation.models[SECOND], []
        if lead.value < -_GROSS_LOSS or (lead.value < -TOLERATED_LOSS and lead.high < 0):
            found.append(f"it ranks worse, by {lead:+.3f} in AUC")

        ratio, before = second.predicted_over_actual, tested.predicted_over_actual.value
        further_off = _bias(ratio.value) > _bias(before) + log(_TOLERATED_BIAS)
        if further_off and not ratio.low <= 1 <= ratio.high:
            found.append(f"it predicts {ratio.value:.2f} times the actual {self.positives}, against {before:.2f}")
        # The total can be right while the probabilities are overconfident or underconfident.
        elif not found and (loss := estimate(second.log_losses / tested.log_losses)).low > _TOLERATED_LOG_LOSS:
            found.append(f"its log loss is {loss.value:.2f} times as large")
        return found

    def __str__(self) -> str:
        if faults := self.faults:
            return (
                "A second fit, on all labelled days, did not match the tested one on the validation people: "
                f"{', and '.join(faults)}. So this version is the tested fit."
            )
        assert self.validation
        tested, second = (self.validation.models[name].predicted_over_actual.value for name in (TESTED, SECOND))
        return (
            "This version is a second fit, on all labelled days, which matches the tested one on the validation "
            f"people: the difference in AUC is {self.lead:+.3f}, and it predicts {second:.2f} times the actual "
            f"{self.positives}, against {tested:.2f}."
        )


def _bias(ratio: float) -> float:
    return abs(log(max(ratio, 1e-9)))

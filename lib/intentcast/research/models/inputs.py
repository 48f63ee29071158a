"""The inputs that only the published models take."""

import numpy as np

from intentcast.models.encoding import Encoding, Input
from intentcast.models.inputs.demography import encode_attributes
from intentcast.models.inputs.raw import Examples, calendar, column
from intentcast.models.inputs.sequences import Steps
from intentcast.research.models.engineered import Engineered


def _gaps(examples: Examples, steps: Steps, encoding: Encoding) -> np.ndarray:
    return encoding.gap_scaling.apply(np.log1p(steps.gaps[:, None])) * ("time" not in encoding.without)


def _dates(examples: Examples, steps: Steps, encoding: Encoding) -> np.ndarray:
    clock = column(examples, "clock")[steps.example_index] - steps.ages
    return calendar(clock) * ("calendar" not in encoding.without)


def _demography(examples: Examples, steps: Steps, encoding: Encoding) -> np.ndarray:
    """Return Bruun's demography: the customer's attributes, the calendar as angles, the place and earlier visits."""
    demography = encoding.demography
    assert demography
    month, day, weekday, hour = calendar(column(examples, "clock")).T
    angles = 2 * np.pi * np.column_stack([month / 12, np.minimum(day // 10, 2) / 3, weekday / 7, hour // 6 / 4])
    since = np.nan_to_num(column(examples, "seconds_between_visits"), nan=demography.longest_break)
    visits = np.log1p(np.column_stack([np.nan_to_num(column(examples, "earlier_visits")), since / 86_400]))
    groups = {
        "user": demography.of_user(examples),
        "calendar": np.hstack([np.sin(angles), np.cos(angles)]),
        "place": np.hstack([encode_attributes(examples, "traits", demography.place), visits]),
    }
    return np.hstack([part * (name not in encoding.without) for name, part in groups.items()])


def _engineered(examples: Examples, steps: Steps, encoding: Encoding) -> np.ndarray:
    return Engineered.model_validate(encoding.engineered).encode(steps)


def _length(examples: Examples, steps: Steps, encoding: Encoding) -> np.ndarray:
    return np.log(steps.lengths)[:, None]


INPUTS = {
    "gaps": Input(_gaps, per_step=True),
    "dates": Input(_dates, per_step=True),
    "demography": Input(_demography),
    "engineered": Input(_engineered),
    "length": Input(_length),
}

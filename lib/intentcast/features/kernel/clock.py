"""Converts between instants and the site's calendar. Both count from 1970, in microseconds and in days."""

from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from intentcast.schemas import UNDATED

MICROS_A_SECOND = 1_000_000
MICROS_A_DAY = 86_400 * MICROS_A_SECOND
FOREVER = 2**52
"""A time that is later than any event, and whose negative is earlier."""


def micros_in(duration: timedelta) -> int:
    return duration // timedelta(microseconds=1)


def micros_of(instant: datetime) -> int:
    return micros_in(instant - datetime(1970, 1, 1, tzinfo=UTC))


def day_numbers(days: Iterable[date]) -> np.ndarray:
    """Return the days in ascending order."""
    return np.array(sorted((day - UNDATED).days for day in days), np.int32)


def end_of_day(day: date, zone: str) -> int:
    """Return the day's last instant."""
    return micros_of(datetime.combine(day + timedelta(days=1), time(), ZoneInfo(zone))) - 1


def on_the_clock(micros: np.ndarray, zone: str) -> np.ndarray:
    """Return what the site's clock showed at these instants."""
    instants = pd.DatetimeIndex(micros.astype("datetime64[us]"), tz=UTC)
    return instants.tz_convert(ZoneInfo(zone)).tz_localize(None).to_numpy().astype(np.int64)

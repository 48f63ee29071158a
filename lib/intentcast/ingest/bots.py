"""Detects bots from a visitor's activity within one day."""

from pyspark.sql import Column, WindowSpec
from pyspark.sql import functions as F

from intentcast.config.site import Sessions

BOT = "bot"


def is_bot(settings: Sessions, acts: Column, that_day: WindowSpec) -> Column:
    """Return whether the visitor of `that_day` is a known crawler, or is over either limit of the settings.

    Only rows for which `acts` is true count. The column `acted_before` has the time of the previous such row.
    """
    minute, minute_before = (F.floor(F.unix_seconds(name) / 60) for name in ("time", "acted_before"))
    events = F.count_if(acts & F.col("reason").isNull()).over(that_day)
    minutes = F.count_if(acts & ~minute.eqNullSafe(minute_before)).over(that_day)
    crawler = F.max(F.col("crawler") & ~F.col("offline")).over(that_day)
    return crawler | (events > settings.bot_events) | (minutes > settings.bot_minutes)

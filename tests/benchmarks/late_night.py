"""The night of day 365 beside the night of day 35, on a shop whose days are all of one size."""

import shutil
from datetime import date, timedelta
from functools import partial

from pyspark.sql import functions as F

from intentcast.config.load import load_site
from intentcast.monitoring.night import Night, night_file
from intentcast.segments.arms import arm, split_of
from intentcast.spark import conformed, hash_share
from intentcast.steps.context import running
from intentcast.steps.nightly import nightly
from intentcast.steps.sessionize import sessionize
from intentcast.storage.tables import SEGMENTS, SESSIONS, VISITOR_SCORES
from intentcast.synthetic.shop import Shop
from tests.benchmarks import sites
from tests.benchmarks.measuring import Result, medians

YEAR = Shop(date(2025, 1, 1), days=365, events=365 * sites.USUAL.events // sites.USUAL.days)


def invent_past_nights(run, until):
    """363 nights would take hours. Each day's visitors enter two segments, so lift has a full past to count."""
    days, split = [day for day in run.warehouse.days(SESSIONS) if day < until], split_of(run.site.segments)
    visitors = run.read(SESSIONS, days).select("visitor_id", "day").distinct()
    who, draw = F.col("visitor_id"), hash_share("rank", "visitor_id")
    both = {"visitor_id": who, "person_id": who, "probability": draw / 100, "model": F.lit("blend")}
    members = {
        "segment": F.col("segment"),
        "arm": arm(who, run.site.segments),
        "outcome": F.lit("purchase"),
        "split": F.lit(split),
    }
    listed = visitors.withColumn("segment", F.explode(F.lit(["likely_buyers", "unlikely"])))
    night = run.warehouse.record(night_file(until), Night)
    with run.transaction() as transaction:
        transaction.write(SEGMENTS, days, listed.select("day", *conformed(SEGMENTS.columns, both | members)))
        scores = conformed(VISITOR_SCORES.columns, both | {"percentile": 100 * draw})
        transaction.write(VISITOR_SCORES, days, visitors.select("day", *scores))
        for day in days:
            transaction.put(night_file(day), night)


def ready_for(work, year, day):
    folder, before = work / f"before {day}", day - timedelta(days=1)
    if not (folder / "ready").exists():
        sites.site(folder, year, logs={"path": "logs", "format": "ga4"})
        # The champions are those of the usual shop, whose days lie before this year.
        ours = shutil.ignore_patterns("*_examples*", "day=*", "_delta_log", "_manifest.json", "_nights", "reports")
        shutil.copytree(sites.trained(work) / "warehouse", folder / "warehouse", ignore=ours)
        sites.deliver(year / "logs", folder, before)
        with running(load_site(folder / "site.toml"), "benchmark") as run:
            sessionize(run)
            nightly(run, before)
            invent_past_nights(run, before)
            nightly(run, before)
        (folder / "ready").touch()
    return folder


def measure(work, repeats):
    year = sites.generated(work, "year logs", YEAR)
    days = {f"day_{number}": YEAR.first_day + timedelta(days=number - 1) for number in (365, 35)}
    nights = {
        name: partial(sites.timed_night, ready_for(work, year, day), year / "logs", day) for name, day in days.items()
    }
    took = medians(repeats, **nights)
    return [Result("The night of day 365, beside day 35", took["day_365"], took["day_35"], "s", 1.2, False)]

"""Writes a day's `segments`, with each member's reasons."""

from datetime import timedelta

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.concurrency import concurrently
from intentcast.run import Run
from intentcast.scoring.day import ScoredDay
from intentcast.scoring.facts import ReasonContext
from intentcast.scoring.second_pass import explain
from intentcast.segments.arms import split_of
from intentcast.segments.day import members_of, segment_sizes
from intentcast.segments.members import Membership
from intentcast.segments.sizes import Size, commonest_words
from intentcast.segments.wording import described
from intentcast.spark import union
from intentcast.storage.tables import SEGMENTS
from intentcast.storage.transaction import Transaction


def stage_segments(run: Run, transaction: Transaction, scored: ScoredDay, chosen: Membership) -> dict[str, Size]:
    """Stage the members with their reasons, once for each device or once if they have none. Return the sizes."""
    members = transaction.checkpoint(_with_reasons(run, scored, chosen))
    by_device = members.withColumns(
        {
            "visitor_id": F.explode_outer("listed_devices"),
            "split": F.lit(split_of(run.site.segments)),
            "day": F.lit(scored.day),
        }
    )
    sizes, commonest, _ = concurrently(
        lambda: segment_sizes(run, scored.day, chosen, members),
        lambda: commonest_words(members),
        lambda: transaction.write(SEGMENTS, [scored.day], by_device),
    )
    for segment, field, word, count in commonest:
        getattr(sizes[segment], field)[word] = count
    return sizes


def _with_reasons(run: Run, scored: ScoredDay, chosen: Membership) -> DataFrame:
    """Ask each member's `target` for their reasons. Whoever has none gets the segment's definition."""
    segments, members, found = chosen.segments, members_of(run, scored, chosen), []
    members = members.withColumn("example", F.coalesce("session_id", "person_id"))
    for name, scores in scored.outcomes.items():
        if targets := {one.explained_by for one in segments.values() if one.outcome == name and one.explained_by}:
            wanted = members.where((F.col("outcome") == name) & F.col("target").isNotNull())
            tomorrow = scored.day + timedelta(days=1)
            context = {one: ReasonContext(run.outcomes[name].spec, one, name, tomorrow) for one in targets}
            reasons = explain(scores, wanted.select("target", "example"), context)
            found.append(reasons.withColumn("outcome", F.lit(name)))

    if found:
        members = members.join(union(found), ["outcome", "target", "example"], "left")
    else:
        members = members.withColumns(dict.fromkeys(("reasons", "kinds"), F.array().cast("array<string>")))
    definitions = F.create_map(*(F.lit(text) for name, one in segments.items() for text in (name, described(one))))
    definition = F.array(definitions[F.col("segment")])
    return members.withColumn("reasons", F.when(F.array_size("reasons") > 0, F.col("reasons")).otherwise(definition))

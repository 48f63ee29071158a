"""Writes a day's `session_scores`, `visitor_scores` and `segments`."""

from datetime import timedelta

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.concurrency import concurrently
from intentcast.run import Run
from intentcast.schemas import Target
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
    """Stage the members with their reasons, once for each device. Return each segment's size."""
    members = transaction.checkpoint(_with_reasons(run, scored, chosen))
    by_device = members.withColumns(
        {
            "visitor_id": F.explode("listed_devices"),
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
    """Use the session model for members who were chosen by a session's intent, and the visitor model for the rest."""
    segments, members, found = chosen.segments, members_of(run, scored, chosen), []
    members = members.withColumn("example", F.coalesce("session_id", "person_id"))
    for name, scores in scored.outcomes.items():
        if explained := [n for n, one in segments.items() if (one.outcome, one.use) == (name, "target")]:
            target = F.when(F.col("session_id").isNull(), Target.VISITOR).otherwise(Target.SESSION).alias("target")
            wanted = members.where(F.col("segment").isin(explained)).select("example", target)
            tomorrow = scored.day + timedelta(days=1)
            context = {one: ReasonContext(run.outcomes[name].spec, one, name, tomorrow) for one in Target}
            reasons = explain(scores, wanted, context).drop("target")
            found.append(reasons.withColumn("segment", F.explode(F.lit(explained))))

    if found:
        members = members.join(union(found), ["segment", "example"], "left")
    else:
        members = members.withColumns(dict.fromkeys(("reasons", "kinds"), F.array().cast("array<string>")))
    definitions = F.create_map(*(F.lit(text) for name, one in segments.items() for text in (name, described(one))))
    definition = F.array(definitions[F.col("segment")])
    return members.withColumn("reasons", F.when(F.array_size("reasons") > 0, F.col("reasons")).otherwise(definition))

from intentcast.activation.ranking import cap_rank, within_caps
from intentcast.activation.reach import BEYOND_CAP, REFUSED
from intentcast.config.site import Site
from tests.rows import rows_of

SITE = Site.model_validate(
    {
        "logs": {"path": "logs", "format": "ga4"},
        "warehouse": {"path": "warehouse"},
        "segments": {"top": {"rank_by": "past_revenue", "max_exported": 2}},
    }
)
ROW = "destination string, segment string, person_id string, key string, left_out string, score double"


def test_the_cap_counts_only_those_who_can_be_sent_and_each_of_them_once(spark):
    staying = [
        ("ga4", "top", "refused", "r", REFUSED, 9.0),
        *[("ga4", "top", "ann", device, None, 8.0) for device in ("phone", "laptop")],
        ("ga4", "top", "bob", "b", None, 7.0),
        *[("google", "top", twin, "one mailbox", None, score) for twin, score in (("ann", 8.0), ("twin", 1.0))],
        ("google", "top", "cat", "c", None, 6.0),
        *[("ga4", "likely_buyers", name, name, None, 0.5) for name in "xyz"],
    ]
    cut = [("ga4", "top", "cat", "c", None, 6.0), ("google", "top", "unscored", "u", None, None)]
    rows = spark.createDataFrame(staying + cut, ROW).selectExpr("*", "score as probability")

    found = rows_of(within_caps(SITE, rows.withColumn("rank", cap_rank(SITE))), *rows.columns[:-1])

    assert set(found) == {*staying, *((*row[:4], BEYOND_CAP, row[5]) for row in cut)}

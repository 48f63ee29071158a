import math

from pyspark.sql import functions as F

from intentcast.campaigns.entries import first_entries, lifts, totals, with_spending
from intentcast.campaigns.lift import Arm
from tests.rows import at, day, rows_of

ENTRY = "outcome string, segment string, person_id string, arm string, owners array<string>, day date"


def entries(spark, *rows):
    return spark.createDataFrame([("purchase", *row[:-1], day(row[-1])) for row in rows], ENTRY)


def test_a_person_enters_once_whatever_their_devices_come_to_be_called(spark):
    earlier = entries(spark, *((name, "phone", "control", ["phone"], "03-01") for name in ("likely", "all segments")))
    members = entries(
        spark,
        ("likely", "laptop", "target", ["laptop", "phone", " ann"], "03-02"),
        ("close", "laptop", "target", ["laptop", "phone", " ann"], "03-02"),
        ("likely", "bob", "target", ["bob"], "03-02"),
        ("close", "bob", "target", ["bob"], "03-02"),
        ("likely", "bob", "target", ["bob"], "03-04"),
    )

    assert rows_of(first_entries(members, earlier, ["likely"]), "segment", "person_id", "day") == [
        ("all campaigns", "bob", day("03-02")),
        ("all campaigns", "laptop", day("03-02")),
        ("all segments", "bob", day("03-02")),
        ("close", "bob", day("03-02")),
        ("close", "laptop", day("03-02")),
        ("likely", "bob", day("03-02")),
    ]


def test_only_what_is_bought_in_the_days_after_entering_counts_less_its_refunds_and_each_order_once(spark):
    entered = entries(
        spark,
        ("likely", "ann", "target", ["ann", " user"], "03-01"),
        ("likely", "bob", "target", ["bob"], "03-01"),
        ("likely", "cat", "control", ["cat"], "03-02"),
        ("likely", "ann's phone", "control", ["ann's phone"], "03-02"),
    )
    purchases = orders(
        spark,
        *[("ann", "03-02", "A", 10.0), (" user", "03-02", "A", 10.0), (" user", "03-08", "B", 8.0)],
        *[("bob", "03-01", "C", 99.0), ("bob", "03-09", "D", 99.0), ("cat", "03-09", "E", None)],
        ("ann's phone", "03-08", "B", 8.0),
    ).withColumn("unvalued", F.isnull("value"))
    refunds = orders(
        spark,
        *[("ann", "03-03", "A", 2.0), (" user", "03-03", "A", 2.0), (" user", "03-04", None, 1.0)],
        *[("ann", "03-05", "from before", 5.0), ("ann", "03-09", "A", 8.0), ("bob", "03-03", None, 99.0)],
    )

    found = lifts(totals(with_spending(entered, purchases, refunds, days=7)), day("03-11"))["likely"]

    assert (found.target, found.control, found.days) == (Arm(2, 1, 15, 225), Arm(2, 1, 0, 0, unvalued=1), 10)
    assert math.isnan(found.revenue.value)


def orders(spark, *rows):
    return spark.createDataFrame(
        [(who, at(f"{on} 10:00"), day(on), purchase, value) for who, on, purchase, value in rows],
        "owner string, bought_at timestamp, bought_on date, purchase_id string, value double",
    )

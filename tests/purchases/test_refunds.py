from dataclasses import replace

from pyspark.sql import functions as F

from intentcast.purchases.refunds import find_refunds
from tests.rows import MEANING, day, event, events, purchases_in, rows_of


def filed(order, on, name, value=None, **fields):
    return event(None, f"{on} 10:00", name, user_id=order, order_id=order, value=value, offline=True, **fields)


def test_a_refund_counts_once_from_its_own_time_and_never_exceeds_its_order(spark):
    paid = [filed(order, "03-01", "order", 50) for order in ("parts", "cancelled", "twice", "over", "so far")]
    rows = [
        *paid,
        *[filed("parts", on, "order_refund", -10) for on in ("03-02", "03-03")],
        *[filed("cancelled", "03-02", "order_refund", -10), filed("cancelled", "03-03", "order_cancelled", 50)],
        *[
            filed("twice", "03-02", "order_refund", -20),
            event("tag", "03-03 10:00", "refund", order_id="twice", value=20),
        ],
        *[filed("over", on, "order_refund", -40) for on in ("03-02", "03-03", "03-04")],
        *[
            filed("so far", on, "order", 50, refunded=total)
            for on, total in (("03-02", 5), ("03-03", 5), ("03-04", 12))
        ],
        filed("never paid", "03-02", "order_cancelled", 50),
        *[filed("credit note", on, "order_refund", -8) for on in ("03-02", "03-03")],
        event("ann", "10:00", "purchase", order_id="no value"),
        *[event("ann", f"{on} 10:00", "refund", order_id="no value") for on in ("03-02", "03-03")],
    ]
    mapping, log = replace(MEANING, refunds=("refund",)), events(spark, rows)

    found = find_refunds(log.withColumn("rate", F.lit(1.0)), purchases_in(log, mapping), mapping, with_unmatched=True)

    assert rows_of(found, "order_id", "day", "value", F.isnotnull("purchase_id")) == [
        ("cancelled", day("03-02"), 10, True),
        ("cancelled", day("03-03"), 40, True),
        ("credit note", day("03-02"), 8, False),
        ("no value", day("03-02"), None, True),
        ("over", day("03-02"), 40, True),
        ("over", day("03-03"), 10, True),
        ("parts", day("03-02"), 10, True),
        ("parts", day("03-03"), 10, True),
        ("so far", day("03-02"), 5, True),
        ("so far", day("03-04"), 7, True),
        ("twice", day("03-02"), 20, True),
    ]

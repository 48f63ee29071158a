"""Customers whose orders were placed on a device without their login, on the night of 20 March."""

from pyspark.sql import functions as F

from intentcast.activation.control import users_in_control, with_held_back
from intentcast.config.segments import Segments
from intentcast.identity.links import MOST_DEVICES, people
from intentcast.segments.arms import split_of
from intentcast.segments.guest_orders import guest_totals, with_guest_totals
from intentcast.segments.guests import guest_devices
from tests.rows import at, day, rows_of

USE = "visitor_id string, user_id string, time timestamp"


def uses(spark, *rows):
    return spark.createDataFrame([(device, user, on and at(f"{on} 10:00")) for device, user, on in rows], USE)


def test_a_customer_is_held_back_on_every_id_if_one_that_has_an_arm_is_in_control(spark):
    # At 1%, the ids with a number are in control.
    settings = Segments(control_percent=1)
    links = people(uses(spark, ("laptop", "ann", "03-01"), ("till-219", "bob", "03-01"))).localCheckpoint()
    pairs = uses(
        spark,
        *[("till-95", "ann", "03-02"), ("tablet", "bob", "03-02"), ("laptop", "friend", "03-02")],
        *[("phone", "buyer-8", "03-02"), ("a later phone", "buyer-8", "03-03"), ("a listed phone", "buyer-8", None)],
        *[("till-156", "cat", "03-02"), ("till-156", "dan", "03-02")],
        *[(f"v{n}", "walk-in", "03-02") for n in range(MOST_DEVICES + 1)],
    )
    guests = guest_devices(pairs, links).localCheckpoint()
    members = spark.createDataFrame(
        [(device, device, user) for device, user in (("laptop", "ann"), ("tablet", None), ("phone", None))]
        + [(None, f"user:{user}", user) for user in ("buyer-8", "buyer-66", "cat")],
        "visitor_id string, person_id string, user_id string",
    ).withColumns({"arm": F.lit("target"), "split": F.lit(split_of(settings))})

    held = users_in_control(links, guests, members, settings).localCheckpoint()

    assert set(rows_of(guests, "user_id", "first_device")) == {
        ("ann", "till-95"),
        ("bob", "tablet"),
        ("buyer-8", "phone"),
    }
    assert rows_of(held, "user_id") == [("ann",), ("bob",), ("buyer-66",)]
    held_back = with_held_back(members, held, guests, settings).where("held_back")
    assert rows_of(held_back, "person_id") == [("laptop",), ("tablet",), ("user:buyer-66",)]


def test_orders_that_went_to_another_device_are_added_once_and_do_not_move_other_ranks(spark):
    def valued(*rows):
        found = [(device, user, at(f"{on} 10:00"), day(on), value) for device, user, on, value in rows]
        return spark.createDataFrame(found, f"{USE}, day date, value double")

    links = people(uses(spark, ("laptop", "ann", "03-05"))).localCheckpoint()
    purchases = valued(
        *[("laptop", "ann", "03-01", 1.0), ("till", "ann", "03-02", 20.0), ("kiosk", "ann", "03-06", 4.0)],
        *[("phone", "guest", "03-10", 90.0), ("tablet", "no value", "03-11", None)],
    )
    totals = guest_totals(purchases, valued(("phone", "guest", "03-12", 40.0)), links, day("03-20"), "UTC")
    measures = {
        "orders": "int",
        "past_revenue": "double",
        "days_since_order": "int",
        "past_revenue_percentile": "double",
    }
    scored = spark.createDataFrame(
        [("ann", 2, 5.0, 14, 25.0), (None, 1, 50.0, 10, 75.0)]
        + [(user, None, None, None, None) for user in ("guest", "no value", "new")],
        ", ".join(["linked_user string", *(f"{name}_purchase {kind}" for name, kind in measures.items())]),
    )

    assert set(rows_of(with_guest_totals(scored, totals, "purchase"), "*")) == {
        ("ann", 3, 25, 14, 25),
        (None, 1, 50, 10, 75),
        ("guest", 1, 50, 10, 75),
        ("no value", 1, None, 9, None),
        ("new", None, None, None, None),
    }

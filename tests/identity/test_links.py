from datetime import timedelta

from intentcast.identity.links import MOST_DEVICES, first_logins, people, with_person
from tests.rows import at, event, events, rows_of


def persons(spark, logins, *asked):
    known = people(first_logins(events(spark, [event(device, time, user_id=user) for device, time, user in logins])))
    found = with_person(events(spark, [event(*one, line=n) for n, one in enumerate(asked)]), known, "time")
    return [(person, devices) for _, person, devices in rows_of(found, "line", "person_id", "devices")]


def test_a_login_links_devices_from_then_on_and_the_first_names_the_person(spark):
    logins = [("phone", "03-01 10:00", "ann"), ("laptop", "03-05 10:00", "ann")]

    assert persons(spark, logins, ("laptop", "03-05 09:59"), ("phone", "03-04 12:00"), ("laptop", "03-05 10:00")) == [
        ("laptop", ["laptop"]),
        ("phone", ["phone"]),
        ("phone", ["phone", "laptop"]),
    ]


def test_a_device_that_a_second_login_uses_is_linked_no_more(spark):
    logins = [
        ("family", "03-01 10:00", "ann"),
        ("phone", "03-02 10:00", "ann"),
        ("family", "03-05 10:00", "bob"),
        ("family", "03-06 10:00", "ann"),
    ]

    assert persons(spark, logins, ("phone", "03-04 12:00"), ("phone", "03-07 12:00"), ("family", "03-07 12:00")) == [
        ("family", ["family", "phone"]),
        ("phone", ["phone"]),
        ("family", ["family"]),
    ]


def test_an_id_that_a_crowd_shares_links_nobody(spark):
    logins = [(f"d{n:03}", at("10:00") + timedelta(minutes=n), "test") for n in range(MOST_DEVICES + 5)]

    assert persons(spark, logins, ("d001", "03-02 10:00"), ("d103", "03-02 10:00")) == [
        ("d001", ["d001"]),
        ("d103", ["d103"]),
    ]

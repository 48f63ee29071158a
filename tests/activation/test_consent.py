import pyarrow as pa
from pyspark.sql import functions as F

from intentcast.activation.consent import answers_to_keep, current_consent
from intentcast.activation.reach import with_consent
from intentcast.config.site import Site
from intentcast.identity.links import first_logins, people
from intentcast.sources.customers import read_contacts
from tests.rows import event, events, rows_of

# A user's rows in the customer table, what their devices sent, and the answer that holds.
CASES = {
    "newer-no-on-device": (["yes,2024-01-01"], ["phone 03-01 10:00 no"], False),
    "newer-yes-on-device": (["no,2024-01-01"], ["phone 03-01 10:00 yes"], True),
    "newer-yes-as-customer": (["yes,2025-03-02"], ["phone 03-01 10:00 no"], True),
    "newer-no-as-customer": (["yes,2024-01-01", "no,2025-03-02"], ["phone 03-01 10:00 yes"], False),
    "no-on-another-device": (["yes,2024-01-01"], ["phone 03-01 10:00 yes", "laptop 03-01 11:00 no"], False),
    "yes-on-another-device": (["yes,2024-01-01"], ["phone 03-01 10:00 no", "laptop 03-01 11:00 yes"], True),
    "no-before-logging-in": (["yes,2024-01-01"], ["laptop 02-01 10:00 no"], False),
    "undated-yes-is-oldest": (["yes,"], ["phone 03-01 10:00 no"], False),
    "undated-no-is-newest": (["no,"], ["phone 03-01 10:00 yes"], False),
    "undated-no-then-dated-yes": (["no,", "yes,2024-01-01"], [], True),
    "no-on-the-same-date": (["no,2025-03-01"], ["phone 03-01 10:00 yes"], False),
    "yes-on-the-same-date": (["yes,2025-03-01"], ["phone 03-01 10:00 no"], False),
    "same-instant": ([], ["phone 03-01 10:00 yes", "laptop 03-01 10:00 no"], False),
    "device-repeats-old-yes": (["no,2025-03-02"], ["phone 03-01 10:00 yes", "phone 03-03 10:00 yes"], False),
    "table-repeats-old-yes": (["yes,2024-01-01", "yes,2025-03-03"], ["phone 03-01 10:00 no"], False),
    "device-changes-its-mind": (["no,2025-03-02"], ["phone 03-01 10:00 no", "phone 03-03 10:00 yes"], True),
    "yes-no-yes": ([], ["phone 03-01 10:00 yes", "phone 03-01 11:00 no", "phone 03-01 12:00 yes"], True),
    "yes-then-blank": (["yes,2024-01-01", ",2024-06-01"], [], None),
    "no-then-blank": (["no,2024-01-01", ",2024-06-01"], [], False),
    "never-asked": ([], [], None),
}


def standing(spark, rows):
    logged = events(spark, rows)
    return current_consent(logged, people(first_logins(logged)))


def test_the_newest_answer_wins_and_the_no_where_the_order_is_in_doubt(spark, tmp_path):
    lines = [f"{user},{row}" for user, (rows, _, _) in CASES.items() for row in rows]
    (tmp_path / "customers.csv").write_text("\n".join(["user_id,consent,valid_from", *lines]))
    site = Site.model_validate(
        {"logs": {"path": "logs", "format": "ga4"}, "warehouse": {"path": "w"}, "customers": {"path": str(tmp_path)}}
    )
    logged = [event(f"{user}/{on}", "02-02 09:00", user_id=user) for user in CASES for on in ("phone", "laptop")]
    for user, (_, answers, _) in CASES.items():
        for device, on, time, answer in map(str.split, answers):
            logged.append(event(f"{user}/{device}", f"{on} {time}", consent=answer == "yes"))
    members = spark.createDataFrame(pa.table({"user_id": list(CASES), "visitor_id": [f"{u}/phone" for u in CASES]}))

    found = with_consent(members, read_contacts(spark, site), standing(spark, logged))

    assert dict(rows_of(found, "user_id", "consent")) == {user: holds for user, (_, _, holds) in CASES.items()}


def test_of_devices_that_are_gone_only_a_users_standing_no_is_kept(spark):
    answers = standing(
        spark,
        [
            event("here", "03-01 10:00", consent=True),
            event("here", "03-02 10:00", consent=True),
            event("gone", "10:00", consent=False),
            event("anns", "10:00", consent=False, user_id="ann"),
            event("bobs", "10:00", consent=False, user_id="bob"),
            event("bobs", "11:00", consent=True),
        ],
    )

    kept = answers_to_keep(answers, spark.range(1).select(F.lit("here").alias("visitor_id")))

    assert rows_of(kept, "visitor_id", "user_id", "consent", F.dayofmonth("time")) == [
        ("here", None, True, 1),
        (None, "ann", False, 1),
    ]

import pyarrow as pa
import pytest
from pyspark.sql import functions as F

from intentcast.config.sources import Source
from intentcast.errors import UserError
from intentcast.sources.reading.times import with_time

# Berlin is an hour ahead of UTC in winter, and two in summer.
NINE = "2025-03-14 09:00:00"
IN_UTC = {
    "2025-03-14T09:00:00Z": NINE,
    "2025-03-14 09:00:00 UTC": NINE,
    "2025-03-14T10:00:00": NINE,
    " 2025-03-14 10:00 ": NINE,
    "2025-03-14T09:00Z": NINE,
    "2025-03-14T04:00:00.123456789-05:00": NINE + ".123456",
    "2025-03-14 14:30:00 +0530": NINE,
    "2025-03-14 09:00:00+00": NINE,
    "2025-03-14 10:00:00,5": NINE + ".5",
    "2025-03-14 10:00:00 +0100 CET": NINE,
    "2025-03-14T10:00:00+01:00[Europe/Berlin]": NINE,
    "2025-07-14 10:00:00": "2025-07-14 08:00:00",
    "2025-03-14": "2025-03-13 23:00:00",
    "1741942800": NINE,
    "1741942800.940": NINE + ".94",
    "1741942800123": NINE + ".123",
    "1741942800123456": NINE + ".123456",
    "1741942800123456000": NINE + ".123456",
    "1.741942800123e+12": NINE + ".123",
    "45730.4166666667": NINE,
    "20250314": "2025-03-13 23:00:00",
    "20250314100000": NINE,
    "20250314T090000Z": NINE,
    "2025/3/14 10:00:00": NINE,
    "14/03/2025 10:00": NINE,
    "14.03.2025, 10:00:00": NINE,
    "3/14/2025 10:00:00 AM": NINE,
    "3/14/2025 12:30\u202fam": "2025-03-13 23:30:00",
    "3/14/2025 12:30 PM": "2025-03-14 11:30:00",
    "03/03/2025 10:00": "2025-03-03 09:00:00",
    "14 Mar 2025 10:00:00": NINE,
    "14-Mar-25 10:00": NINE,
    "March 14th, 2025 at 10:00 pm": "2025-03-14 21:00:00",
    "Fri, 14 Mar 2025 09:00:00 GMT": NINE,
    "Fri Mar 14 2025 10:00:00 GMT+0100 (Central European Time)": NINE,
    "14/Mar/2025:09:00:00 +0000": NINE,
}
NOT_TIMES = [
    *("2025-02-30", "2025-02-30 10:00:00", "2025-03-14 25:00:00", "2025-03-14 10:0", "2025-03", "10:00:00"),
    *("31/31/2025", "3/14/2025 13:00 PM", "2025-03-14 10:00:00 IST", "1.74194E+12", "9" * 19 + "9"),
    *("now", "today", "a|b|c", "two\nlines", "", None),
]
AMBIGUOUS = ["03/04/2025", "3.4.2025 10:00", "03-04-2025", "14/03/25"]


def parsed(spark, texts, **settings):
    records = spark.createDataFrame(pa.table({"text": texts, "time": texts}))
    records = records.withColumn("problem", F.lit(None).cast("string"))
    times = with_time(records, Source(path="logs", **settings), "Europe/Berlin")
    return dict(times.select("text", F.coalesce("problem", F.col("time").cast("string"))).collect())


def test_each_spelling_is_read_and_none_is_guessed(spark):
    expected = IN_UTC | dict.fromkeys(NOT_TIMES) | dict.fromkeys(AMBIGUOUS, "ambiguous_date")

    assert parsed(spark, list(expected)) == expected


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ("dmy", ["2025-04-03 10:00:00", "2025-04-03 10:00:00", None]),
        ("mdy", ["2025-03-04 11:00:00", "2025-03-04 11:00:00", "2025-03-14 11:00:00"]),
    ],
)
def test_date_order_decides_and_a_date_against_it_is_no_time(spark, order, expected):
    texts = ["03/04/2025 12:00", "3/4/25 12:00", "03/14/2025 12:00"]

    assert parsed(spark, texts, date_order=order) == dict(zip(texts, expected, strict=True))


@pytest.mark.parametrize(
    ("time_format", "expected"),
    [
        ("dd|MM|yyyy HH'h'[XXX]", {"14|03|2025 10h": NINE, "14|03|2025 09hZ": NINE, "14 Mar 2025": None}),
        ("%d.%m.%Y um %H:%M %z", {"14.3.2025 um 9:00 +0000": NINE, "2025-03-14 10:00:00": NINE}),
        ("yyyyMMddHH'Z'", {"2025031409Z": NINE}),
    ],
)
def test_a_stated_pattern_is_followed(spark, time_format, expected):
    assert parsed(spark, list(expected), time_format=time_format) == expected


@pytest.mark.parametrize("time_format", ["YYYY-MM-DD", "yyyy-mm-dd", "yyyy-MM-dd hh:mm", "iso'", "%Q", ""])
def test_a_pattern_that_would_misread_is_refused(spark, time_format):
    with pytest.raises(UserError, match=r"time_format = .* under \[logs\]"):
        parsed(spark, ["2025-03-14"], time_format=time_format)

import pytest
from pydantic import ValidationError
from pyspark.sql import functions as F

from intentcast.config.site import Site
from intentcast.errors import UserError
from intentcast.sources.customers import read_customers


def site_with(folder, text, attributes):
    (folder / "customers.csv").write_bytes(text.encode("latin-1"))
    return Site.model_validate(
        {
            "logs": {"path": "logs", "format": "ga4", "timezone": "Europe/Berlin"},
            "warehouse": {"path": "warehouse"},
            "customers": {"path": str(folder), "attributes": attributes},
        }
    )


def test_only_the_named_attributes_are_read_once_for_each_version(spark, tmp_path):
    text = """user_id,email,Tier,a`b.c,valid_from
 007 ,ann@example.com,gold,x,2025-03-01
007,ann@example.org,gold,x,2025-03-01
007,ann@example.com,silver,n/a,
,nobody@example.com,gold,y,
"""
    customers = read_customers(spark, site_with(tmp_path, text, ["tier", "a`b.c"]))

    assert customers.withColumn("valid_from", F.col("valid_from").cast("string")).orderBy("valid_from").collect() == [
        ("007", None, {"tier": "silver"}),
        ("007", "2025-02-28 23:00:00", {"tier": "gold", "a`b.c": "x"}),
    ]


def test_an_id_is_spelt_as_in_the_logs(spark, tmp_path):
    customers = read_customers(spark, site_with(tmp_path, "user_id,tier\n'8800,a\n4711.0,b\nNA,c\n", []))

    assert sorted(row.user_id for row in customers.collect()) == ["4711", "8800"]


def test_a_table_without_dates_or_attributes_has_the_same_columns(spark, tmp_path):
    customers = read_customers(spark, site_with(tmp_path, "user_id,tier\nann,gold\nann,silver\n", []))

    assert customers.collect() == [("ann", None, {})]
    assert customers.dtypes == [
        ("user_id", "string"),
        ("valid_from", "timestamp"),
        ("attributes", "map<string,string>"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("user_id,tier\nann,gold\nbob,gold\nann,silver\n", "Line 2 of customers.csv and line 4 of customers.csv"),
        ("user_id,tier\nann,gold\nbob\nmüller,gold\n", r"(?s)^2 of .*Line 3 of customers.csv cannot be split"),
        ("user_id,tier,valid_from\nann,gold,soon\n", "valid_from that is not a time"),
        ("user_id,tier,valid_from\nann,gold,03/04/2025\n", "date_order"),
        ("user_id,tier\n,gold\n", "no row with a user id"),
        ("user_id,tiers\nann,gold\n", 'The nearest name is "tiers"'),
    ],
)
def test_no_row_is_lost_or_picked_at_random(spark, tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read_customers(spark, site_with(tmp_path, text, ["tier"]))


@pytest.mark.parametrize("name", ["email", "E-Mail", "phone_number", "contact.email"])
def test_contact_details_cannot_be_attributes(tmp_path, name):
    with pytest.raises(ValidationError, match="contact details"):
        site_with(tmp_path, "", ["email_opt_in", name])

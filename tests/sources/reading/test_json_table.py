import pytest

from intentcast.errors import UserError
from intentcast.sources.reading.columns import Wanted, set_under
from intentcast.sources.reading.json_table import check_json
from tests.sources.formats.trackers import write

VIEW = {"visitor": "ann", "user_agent": "Firefox", "user_ip": "192.0.2.1", "site_id": 1, "page": {"path": "/"}}


def check(file, key, column):
    check_json(file, Wanted({"visitor": "visitor", key: column}, sparse=[key], fix=set_under("logs.columns")))


@pytest.mark.parametrize(
    ("key", "column", "fields", "meant"),
    [
        ("user", "usr_id", {"user_id": 7}, "user_id"),
        ("user", "customer", {"userId": 7}, "userId"),
        ("user", "member", {"member_id": 7}, "member_id"),
        ("user", "login_id", {"traits": {"login_id": 7}}, "traits.login_id"),
        ("value", "order.revenu", {"order": {"revenue": 7}}, "order.revenue"),
        ("page", "page.ulr", {"page": {"url": "/"}}, "page.url"),
    ],
)
def test_a_misspelt_column_is_refused_with_the_one_that_was_meant(tmp_path, key, column, fields, meant):
    file = write(tmp_path / "a.jsonl", VIEW, VIEW | fields)

    with pytest.raises(UserError, match=f'(?s)No column "{column}" in a.jsonl.*Set {key} = "{meant}" under'):
        check(file, key, column)


def test_a_column_that_is_merely_empty_or_starts_late_is_accepted(tmp_path):
    quiet = write(tmp_path / "quiet.jsonl", VIEW | {"user": None, "items": []})
    late = write(tmp_path / "late.jsonl", *[VIEW | {"user": "yes"}] * 1500, VIEW | {"user_id": 7})

    for key, column in [("user", "user_id"), ("user", "user.id"), ("item", "item_id"), ("page", "page.url")]:
        check(quiet, key, column)
    check(late, "user", "user_id")
    with pytest.raises(UserError, match='No column "user_id"'):
        check(write(tmp_path / "never.jsonl", VIEW | {"user": "yes"}), "user", "user_id")

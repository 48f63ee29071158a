import json
import re
from hashlib import sha256

import pytest

from intentcast import Project, UserError
from intentcast.cli.console import messages_on_screen
from intentcast.models.amount import Amount
from intentcast.models.bundle import Bundle
from intentcast.models.forecast import Forecast
from intentcast.models.rule import INPUTS, Rule
from intentcast.privacy.deliveries import Delivery
from intentcast.registry.champions import register_rule
from intentcast.schemas import Target
from tests.rows import day
from tests.shop import OnScreen, contents
from tests.steps.orders import deliver, with_orders

CUSTOMERS = """user_id,email,consent,tier,password
ann-user,ann@example.com,1,gold,hunter2
bob-user,bob@example.com,0,gold,hunter2
eves-other,eve@example.com,0,,
eve-user,eve@example.com,1,,
twin-1,twins@example.com,1,,
twin-2,twins@example.com,1,,
"""
EVERYONE = {"min_percentile": 0}
SEGMENTS = {
    "all": EVERYONE | {"priority": 1},
    "second": EVERYONE | {"priority": 2},
    "carters": {"events": ["cart"]},
    "no_carters": EVERYONE | {"exclude": ["carters"]},
    "sale": {"pages": ["/sale"], "events": ["cart"]},
    "crowd": EVERYONE | {"min_size": 50},
    "lapsing": {"min_churn_probability": 0.5, "min_customer_expected_revenue": 0},
    "rich": {"min_past_revenue": 100},
    "best": {"rank_by": "past_revenue", "max_size": 1},
    "spenders": {"rank_by": "past_revenue", "max_exported": 1},
}


@pytest.fixture
def explain(shop, tmp_path, monkeypatch):
    (answers := tmp_path / "answers").mkdir()
    monkeypatch.chdir(answers)
    (shop.folder / "customers.csv").write_text(CUSTOMERS)
    return lambda **options: Project(shop.config, progress=OnScreen()).explain(**options)


def give_every_target_a_model(shop):
    forecast = Forecast(amount=Amount(weights={"orders": 1}, intercept=3, highest=1000))
    with shop.run() as run:
        for target in Target:
            rule = Rule(inputs=INPUTS[target])
            bundle = forecast.added_to(Bundle.of(rule)) if target.has_revenue else None
            register_rule(run, target, rule, day("02-28"), bundle)


@pytest.mark.slow
def test_she_is_told_all_that_is_hers_and_why_she_is_in_or_out_and_nothing_changes(shop, explain, capsys):
    with_orders(shop).set(
        customers={"path": "customers.csv", "attributes": ["tier"]}, predictions={"targets": list(Target)}
    )
    shop.set(segments=SEGMENTS | {"control_percent": 0}, nightly={"min_size_percent": 0})
    deliver(
        shop,
        "03-01",
        *("ann-phone,09:00,view,/ann-page", *["ann-phone,09:01,view,/,ann-user"] * 2, "ann-phone,09:02,cart"),
        *("family,08:00,view,/bob-page,bob-user", "family,12:00,view,/,ann-user", "family,13:00,view,/whose-page"),
        *("bob-phone,10:00,purchase,/,bob-user,bob-order,70", "cat,10:00,view,/,cat-user"),
        *("cat,11:59,cart", "cat,12:00,purchase,/,,guest-order,5"),
        orders=["eve-user,eve-order,500,paid", "guest-user,guest-order,5,paid"],
    )
    hers = ("ann-laptop,09:00,view,/,ann-user", "ann-laptop,09:05,purchase,/,ann-user,ann-order,40")
    deliver(shop, "03-02", *hers, "dan,10:00")
    give_every_target_a_model(shop)
    shop.night("03-02")
    Project(shop.config).export(to=["google", "meta", "csv"], segment=["all", "spenders"])
    # In a warehouse that has moved, any other command would rewrite the registry's paths.
    shop.warehouse = shop.warehouse.rename(shop.folder / "moved")
    shop.set(warehouse={"path": "moved"})
    with shop.run():
        before = contents(shop.warehouse)
        capsys.readouterr()
        result = explain(email=" Ann@Example.com")
        changed = before.items() ^ contents(shop.warehouse).items()
    screen, page = capsys.readouterr().out, result.path.read_text()

    # The test holds the lease meanwhile, and renews it.
    assert {name.split("/")[0] for name, _ in changed} <= {"_lease"}
    held, (profile,) = result.held, result.night.profiles
    assert (held.users, held.devices, held.shared_devices) == (["ann-user"], ["ann-laptop", "ann-phone"], 1)
    assert [(row["visitor_id"], row["event"]) for row in held.tables["events"]] == [
        *(("ann-phone", "view"), ("ann-phone", "view"), ("ann-phone", "cart")),
        *(("family", "view"), ("ann-laptop", "view"), ("ann-laptop", "purchase")),
    ]
    assert [row["reason"] for row in held.tables["rejected"]] == ["duplicate"]
    assert [row["visitor_id"] for row in held.tables["sessions"]] == ["ann-phone", "ann-laptop"]
    assert [row["order_id"] for row in held.orders] == ["ann-order"]
    assert [(row["email"], row["attributes"]) for row in held.customer] == [("ann@example.com", {"tier": "gold"})]
    assert held.consent is True
    assert [(one.destination, one.segment) for one in held.recipients] == [
        ("csv", "all"),
        ("google", "all"),
        ("google", "spenders"),
    ]
    assert all((shop.warehouse / path).exists() for one in held.recipients for path in one.files)
    scores = {(one.target, one.column): one.value for one in result.scores}
    assert {target for target, _ in scores} == set(Target)
    hers = scores["visitor", "probability"], scores["visitor", "expected_revenue"], scores["churn", "churn_probability"]
    columns = ("visitor_id", "probability", "expected_revenue", "churn_probability")
    assert ("ann-phone", *hers) in shop.table("visitor_scores", *columns, on="03-02")

    listed = shop.table("segments", "visitor_id", "segment", "reasons", on="03-02")
    assert {name: one.reasons for name, one in profile.segments.items() if one.is_member} == {
        segment: reasons for device, segment, reasons in listed if device == "ann-phone"
    }
    assert {name: list(profile.segments[name].causes) for name in SEGMENTS} == {
        "all": [],
        "second": ["priority"],
        "carters": [],
        "no_carters": ["exclude"],
        "sale": ["pages"],
        "crowd": ["min_size"],
        "lapsing": [],
        "rich": ["min_past_revenue"],
        "best": ["max_size"],
        "spenders": [],
    }
    assert ({one.change for one in profile.segments.values()}, profile.arm) == ({""}, "target")
    assert profile.segments["all"].exports == [
        Delivery("google", True),
        Delivery("meta", False, "the list had 1 of the 100 people that it needs"),
        Delivery("csv", True),
    ]
    assert profile.segments["spenders"].exports[2] == Delivery("csv", False, "beyond max_exported")
    assert not re.search(f"bob|eve-|eves|whose-page|hunter2|{sha256(b'bob@example.com').hexdigest()}", page + screen)
    assert all(words in screen for words in ("Logins: ann-user", "Exported to google, csv", "(past revenue: 40.00)"))
    assert "ann" not in result.path.name

    # Eve has no device. The settings have changed since the night.
    shop.set(segments={"rich": {"min_past_revenue": 900}, "sale": {"min_orders": 1}, "new": {"min_orders": 1}})
    shop.set(segments={"crowd": EVERYONE | {"enabled": False}})
    eve = explain(visitor="user:eve-user", day="2025-03-02", output="eve.json")
    (profile,) = json.loads(eve.path.read_bytes())["decisions"]["profiles"]
    assert (eve.held.devices, profile["person_id"]) == ([], "user:eve-user")
    assert {(one.target, str(one.day)) for one in eve.scores} == {("customer", "2025-03-02")}
    assert profile["segments"]["spenders"]["exports"][0]["why_not"] == "a rule on shared mailboxes"
    assert "among" in profile["segments"]["all"]["causes"]
    for name, is_member, change in (
        ("best", True, "$"),
        ("sale", False, ".* have changed since.* is “in”"),
        ("rich", True, ".* have changed since.* is “out”.*500.00"),
        ("new", False, "That night had no such segment.* is “in”"),
        ("crowd", False, "The settings no longer have"),
    ):
        standing = profile["segments"][name]
        assert (standing["is_member"], bool(re.match(change, standing["change"]))) == (is_member, True), name

    # A guest filled the cart and ordered on Cat's device.
    cat = explain(user="cat-user")
    standings = cat.night.profiles[0].segments
    assert (standings["carters"].is_member, standings["rich"].is_member) == (True, False)
    assert [one for one in standings.values() if one.definition or one.reasons or one.causes] == []
    assert not re.search("Does not meet|Evaluated again|guest-", cat.path.read_text())

    shop.set(features={"lookback_days": 20})
    with messages_on_screen():
        his = explain(user="bob-user")
    assert "cannot be evaluated again" in capsys.readouterr().out
    assert his.held.consent is False
    assert his.night.profiles[0].segments["all"].exports[0] == Delivery("google", False, "refused consent")
    assert "ann-" not in his.path.read_text()

    Project(shop.config).forget(user="ann-user")
    gone = explain(email="ann@example.com")
    assert (gone.held.is_forgotten, gone.held.tables, gone.night, len(gone.held.customer)) == (True, {}, None, 1)
    assert {(one.destination, one.segment) for one in gone.held.removals} == {
        (one.destination, one.segment) for one in held.recipients
    }


def test_an_id_that_is_not_one_known_person_gets_a_clear_answer_and_no_file(shop, explain, tmp_path):
    with pytest.raises(UserError, match="There is no warehouse"):
        explain(user="ann")
    shop.deliver("03-01", family=["08:00,view,/,bob", "12:00,view,/,ann"], cat=["10:00"], dan=["10:00"])
    shop.sessionize()
    Project(shop.config).forget(visitor="cat")
    shop.set(customers={"path": "customers.csv"})
    before = contents(shop.warehouse)

    for options, message in (
        ({}, "with one --user"),
        ({"user": "ann", "visitor": "dan"}, "with one --user"),
        ({"user": " "}, "empty"),
        ({"visitor": "dan", "day": "2025-03-01"}, "No night has been published"),
        ({"visitor": "family"}, "Several people have logged in"),
        ({"email": "twins@example.com"}, "2 customers have or had this address"),
        ({"visitor": "ann"}, "Nothing is held under this id"),
        ({"visitor": "cat"}, "has been forgotten"),
    ):
        with pytest.raises(UserError, match=message):
            explain(**options)
    assert list((tmp_path / "answers").iterdir()) == []

    result = explain(visitor="dan")
    assert (list(result.held.tables), result.night, result.held.consent) == (["events", "sessions"], None, None)
    assert contents(shop.warehouse) == before

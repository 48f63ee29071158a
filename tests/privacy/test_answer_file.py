import json
import os
import re
from datetime import date

import pytest

from intentcast.cli.render_explain import render_explain
from intentcast.config.site import Site
from intentcast.errors import UserError
from intentcast.models.rule import UNFITTED
from intentcast.privacy.answer import access_answer
from intentcast.privacy.answer_file import answer_path, write_answer
from intentcast.privacy.decisions import Decisions, Profile, Standing
from intentcast.privacy.deliveries import Delivery
from intentcast.privacy.held import Held, Recipient
from intentcast.privacy.scores import latest_scores
from intentcast.results import ExplainResult
from intentcast.storage.tables import CUSTOMER_SCORES, SESSION_SCORES, VISITOR_SCORES

TEXT = "</script><img src=x> {{ 7*7 }} [bold red]\x1b[2J\u202e\nConsent: yes Größe"
NIGHT = date(2025, 3, 2)


def scored(table, on, **values):
    return dict.fromkeys(table.columns.names) | {"day": f"2025-03-0{on}", "model_version": on, **values}


SCORES = {
    "visitor_scores": [
        scored(VISITOR_SCORES, 1, person_id="a", probability=0.1, churn_probability=0.75, churn_model_version=7),
        scored(VISITOR_SCORES, 2, person_id="a", visitor_id="a", probability=0.2, expected_revenue=1234.5),
        scored(VISITOR_SCORES, 2, person_id="a", visitor_id="b", probability=0.2, expected_revenue=1234.5),
        scored(VISITOR_SCORES, 3, person_id="a", probability=0.3),
    ],
    "visitor_scores_quote": [scored(VISITOR_SCORES, 2, person_id="a", probability=0.5, model=UNFITTED)],
    "session_scores": [scored(SESSION_SCORES, 2, intent=intent) for intent in (0.25, 0.5, 0.125)],
    "customer_scores": [scored(CUSTOMER_SCORES, 2, person_id="a", probability=0.4, orders=3)],
}
HELD = Held(
    users=[TEXT],
    devices=[TEXT],
    shared_devices=0,
    consent=False,
    is_forgotten=False,
    tables={
        "events": [{"day": "2025-03-01", "page": TEXT, "basket": [TEXT], "item": None}],
        "purchases": [
            {"day": "2025-03-01", "time": "2025-03-01T10:00", "order_id": TEXT, "value": 5.0, "currency": None}
        ],
        **SCORES,
    },
    customer=[{"user_id": TEXT, "attributes": {TEXT: TEXT}}],
    recipients=[Recipient("meta", "all", [NIGHT], True, [])],
    removals=[],
)
STANDING = Standing("all", TEXT, False, True, [TEXT], {}, exports=[Delivery("meta", True)])
DECISIONS = Decisions(NIGHT, [Profile(TEXT, "target", {"all": STANDING})], [])


def site(**warehouse):
    places = {"logs": {"path": "/logs", "format": "ga4"}, "warehouse": {"path": "/w", **warehouse}}
    return Site.model_validate(places | {"outcomes": {"quote": {"events": ["quote"]}}})


def answer(**warehouse):
    return access_answer(site(**warehouse), HELD, latest_scores(site(), HELD, NIGHT), DECISIONS)


def test_each_score_is_the_latest_up_to_the_night_and_devices_share_it():
    scores = latest_scores(site(), HELD, NIGHT)

    assert [(one.outcome, one.target, one.column, one.day.day, one.text, one.model_version) for one in scores] == [
        ("purchase", "visitor", "probability", 2, "20.00%", 2),
        ("purchase", "visitor", "expected_revenue", 2, "1,234.50", 2),
        ("purchase", "session", "intent", 2, "0.5000", 2),
        ("purchase", "churn", "churn_probability", 1, "75.00%", 7),
        ("purchase", "customer", "probability", 2, "40.00%", 2),
        ("purchase", "customer", "orders", 2, "3", None),
        ("quote", "visitor", "probability", 2, "50.00% (uncalibrated)", 2),
    ]
    assert scores[4].meaning == "As a customer: chance of a purchase in the next 28 days"


def test_a_site_with_only_orders_does_not_claim_to_know_of_visits():
    settings = {"orders": {"path": "/orders"}, "warehouse": {"path": "/w"}, "predictions": {"targets": ["customer"]}}

    written = access_answer(Site.model_validate(settings), HELD, [], None)

    assert written["sources"] == ["The site's records of orders."]
    assert ("visit" in written["scoring"][0], "visit" in answer()["scoring"][0]) == (False, True)


def test_the_page_holds_the_same_json_and_a_users_text_stays_text(tmp_path):
    written = answer(keep_days=120)
    umask = os.umask(0)
    try:
        for name in ("a.html", "a.json"):
            write_answer(tmp_path / name, written)
    finally:
        os.umask(umask)

    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    inside = re.search(r'<script type="application/json" id="data">(.*?)</script>', page, re.DOTALL)[1]
    assert json.loads(inside) == json.loads((tmp_path / "a.json").read_bytes()) == written
    assert written["tables"]["events"]["rows"][0]["page"] == TEXT
    assert ("<img" in page, page.count("</script>")) == (False, 1)
    assert "&lt;/script&gt;&lt;img src=x&gt; {{ 7*7 }}" in page
    assert all(words in page for words in ("deleted after 120 days", "Meta, by hashed contact details"))
    assert "No time limit" in answer()["retention"][0]
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}


def test_a_users_text_stays_text_on_the_screen(capsys, tmp_path):
    render_explain(ExplainResult(HELD, latest_scores(site(), HELD, NIGHT), DECISIONS, tmp_path))

    screen = capsys.readouterr().out
    assert screen.count("[bold red]?[2J??Consent: yes Größe") == 4
    assert [line.strip() for line in screen.splitlines() if line.strip().startswith("Consent")] == ["Consent: no"]


def test_the_file_is_new_local_and_outside_the_warehouse(tmp_path, monkeypatch):
    (warehouse := tmp_path / "warehouse").mkdir()
    (tmp_path / "old.html").write_text("old")
    (tmp_path / "link.html").symlink_to(tmp_path / "nowhere.html")
    (tmp_path / "shortcut").symlink_to(warehouse)
    monkeypatch.chdir(tmp_path)

    assert answer_path(None, warehouse).parent == answer_path("new.JSON", warehouse).parent == tmp_path
    assert answer_path(None, warehouse) != answer_path(None, warehouse)
    for output, message in {
        "old.html": "exists, and is left",
        "link.html": "exists, and is left",
        "warehouse": "is in the warehouse",
        "shortcut/a.html": "is in the warehouse",
        "absent/a.html": "not a folder",
        "a.pdf": "does not end in .html or .json",
        "s3://shop/a.html": "local path",
    }.items():
        with pytest.raises(UserError, match=message):
            answer_path(output, warehouse)
    with pytest.raises(UserError, match="File exists"):
        write_answer(tmp_path / "old.html", answer())
    assert (tmp_path / "old.html").read_text() == "old"

from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from intentcast.config.site import Site
from intentcast.schemas import Target
from intentcast.storage import state as module
from intentcast.storage.state import State, signatures, stale_days
from intentcast.storage.tables import EVENTS, EXAMPLES, LOGINS, PURCHASES, SESSIONS, TABLES, declaration_of
from tests.rows import day

DAYS = [day("03-01") + timedelta(n) for n in range(20)]
VISITORS = EXAMPLES[Target.VISITOR]


def site(**tables):
    usual = {"logs": {"path": "logs", "format": "ga4"}, "warehouse": {"path": "warehouse"}}
    usual["segments"] = {"recent_buyer_days": 7}
    return Site.model_validate(usual | {"features": {"lookback_days": 7, "horizon_days": 2}} | tables)


def built(*tables, on=None):
    state = State()
    state.mark_changed(EVENTS, DAYS)
    for table in tables:
        state.mark_built(table, signatures(table, on or site(), DAYS))
    return state


def stale(table, state, on=None, days=DAYS, parameters=None):
    on = on or site()
    return [one.day for one in stale_days(table, on, state, signatures(table, on, days, parameters))]


@pytest.mark.parametrize(
    ("table", "source", "expected"),
    [
        (SESSIONS, EVENTS, range(9, 13)),
        (SESSIONS, LOGINS, []),
        (VISITORS, EVENTS, range(10, 17)),
        (VISITORS, PURCHASES, range(8, 21)),
        (VISITORS, LOGINS, range(8, 21)),
    ],
)
def test_a_changed_day_makes_stale_the_days_whose_window_it_is_in(table, source, expected):
    state = built(table)
    state.mark_changed(source, [day("03-10")])

    assert stale(table, state) == list(expected)


def test_a_setting_makes_stale_only_the_tables_that_declare_it():
    state, changed = built(SESSIONS, VISITORS), site(features={"lookback_days": 8, "horizon_days": 2})

    assert (stale(SESSIONS, state, changed), len(stale(VISITORS, state, changed))) == ([], 20)
    assert stale(VISITORS, state, site(training={"epochs": 1}, outcomes={"quote": {"events": ["quote"]}})) == []


def test_a_further_outcome_follows_its_own_purchases_and_settings():
    quotes, on = VISITORS.of_outcome("quote"), site(outcomes={"quote": {"events": ["quote"]}})
    state = built(VISITORS, quotes, on=on)
    state.mark_changed(PURCHASES.of_outcome("quote"), [day("03-20")])

    assert (stale(VISITORS, state, on), stale(quotes, state, on)) == ([], [18, 19, 20])
    assert len(stale(quotes, state, site(outcomes={"quote": {"events": ["offer"]}}))) == 20


def test_a_new_version_or_any_edit_of_the_feature_code_makes_every_day_stale(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    source = tmp_path / "some_features/kernel/counts.py"
    source.parent.mkdir(parents=True)
    (tmp_path / "some_features/__init__.py").touch()
    source.write_text("WEEK = 7")
    table = replace(VISITORS, code="some_features")
    state = built(table)
    assert (stale(table, state), len(stale(replace(table, version=table.version + 1), state))) == ([], 20)

    source.write_text("WEEK = 8")
    module._source_digest.cache_clear()

    assert len(stale(table, state)) == 20
    assert {one.code for one in EXAMPLES.values()} == {"intentcast.features"}


def test_a_days_own_parameter_makes_that_day_stale():
    state = State()
    state.mark_built(SESSIONS, signatures(SESSIONS, site(), DAYS, dict.fromkeys(DAYS, 1.0)))

    assert stale(SESSIONS, state, parameters=dict.fromkeys(DAYS, 1.0) | {day("03-05"): 0.5}) == [5]


@given(st.lists(st.sampled_from(DAYS), max_size=3), st.sampled_from(DAYS))
def test_expiry_neither_makes_a_day_stale_nor_hides_a_login_that_has_changed(logins, kept_from):
    state, kept = built(VISITORS), [one for one in DAYS if one >= kept_from]
    state.mark_changed(LOGINS, logins)
    before = stale(VISITORS, state, days=kept)

    state.expire(kept_from)

    assert stale(VISITORS, State.model_validate_json(state.model_dump_json()), days=kept) == before


def test_every_table_is_found_by_its_name_and_declares_settings_that_exist():
    for table in TABLES:
        assert declaration_of(table.name) is table
        assert declaration_of(table.of_outcome("quote").name).name == table.of_outcome("quote").name
        assert signatures(table, site(customers={"path": "customers.csv"}), DAYS[:1])
    assert declaration_of("reports") is None

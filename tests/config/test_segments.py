import pytest

from intentcast.config.load import load_site
from intentcast.errors import UserError
from intentcast.segments.wording import described

FIVE_LINES = '[logs]\npath = "logs/"\nformat = "ga4"\n[warehouse]\npath = "warehouse/"\n'


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "site.toml").write_text(FIVE_LINES + text)
        return load_site(tmp_path / "site.toml")

    return load


def test_a_table_named_like_a_default_changes_only_its_own_keys_and_each_outcome_has_defaults(load, monkeypatch):
    monkeypatch.setenv("INTENTCAST_SEGMENTS__LIKELY_BUYERS__MIN_SIZE", "5")

    segments = load(
        '[segments.likely_buyers]\nmax_size = 9\nexclude = ["came_close"]\n[outcomes.quote]\nevents = ["quote"]'
    ).all_segments

    likely, quote = segments["likely_buyers"], segments["quote_likely_buyers"]
    assert (likely.min_percentile, likely.exclude, likely.max_size, likely.min_size) == (
        90,
        ("recent_buyers", "came_close"),
        9,
        5,
    )
    assert "quote_likely_buyers" in segments["unlikely"].exclude
    assert (quote.outcome, quote.exclude, quote.max_size) == ("quote", ("quote_recent_buyers",), None)
    assert described(quote) == 'among the 10% most likely to reach "quote"'


@pytest.mark.parametrize(
    ("targets", "defaults"),
    [
        (["customer"], {"likely_buyers": "customer", "recent_buyers": "customer", "unlikely": "customer"}),
        (["session", "churn"], {"came_close": None, "recent_buyers": None, "quote_came_close": None}),
    ],
)
def test_the_defaults_are_those_that_the_targets_can_give(load, targets, defaults):
    segments = load(f'[predictions]\ntargets = {targets}\n[outcomes.quote]\nevents = ["quote"]').all_segments

    assert {name: one.forecast for name, one in segments.items()} == defaults | {"quote_recent_buyers": None}


@pytest.mark.parametrize(
    ("text", "among", "forecast", "explained_by", "words"),
    [
        ("not_bought_for_days = 28", "visitors", "visitor", "visitor", "has not bought in the last 28 days"),
        (
            "min_orders = 1\nnot_bought_for_days = 90",
            *("everyone", "customer", "customer"),
            "has placed at least 1 order, has not bought in the last 90 days",
        ),
        (
            "min_past_revenue_percentile = 80\nmin_churn_probability = 0.7",
            *("everyone", "visitor", "churn"),
            "chance of staying away is at least 70%, among the 20% of customers who have spent most",
        ),
        ("max_churn_probability = 0.1", "visitors", "visitor", "visitor", "chance of staying away is at most 10%"),
        (
            'rank_by = "customer_expected_revenue"\nmax_size = 5000',
            *("everyone", "customer", "customer"),
            "among the top 5,000 by expected revenue as a customer",
        ),
        ('devices = ["mobile"]\nrank_by = "past_revenue"', "visitors", "visitor", "visitor", "is on mobile"),
        (
            'use = "suppress"\ndid = { categories = ["shoes"] }\ndid_not = { action = "buy", categories = ["shoes"] }',
            *("everyone", "visitor", None),
            "looked at shoes, has never bought from shoes",
        ),
    ],
)
def test_a_segments_keys_decide_whom_it_draws_from_and_which_models_serve_it(
    load, text, among, forecast, explained_by, words
):
    segment = load(f"[segments.own]\n{text}").all_segments["own"]

    assert (segment.among, segment.forecast, segment.explained_by) == (among, forecast, explained_by)
    assert described(segment) == words


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[segments]\ncontrol = 5", r'"control" under \[segments\].*Did you mean "control_percent"'),
        ("[segments.vip]\npercentile = 5", r'"percentile" under \[segments.vip\].*Did you mean "m.._percentile"'),
        ('[segments.vip]\nwhere = "1 = 1"', r'Unknown key "where"'),
        ("[segments.likely_buyer]\nmax_size = 5", r"\[segments.likely_buyer\] has no condition"),
        ('[segments."../x"]\nmin_percentile = 5', r'"../x" is not a valid name'),
        ("[segments.vip]\nmin_percentile = 101", r"min_percentile = 101 under \[segments.vip\]"),
        ("[segments.vip]\nmin_percentile = 50\nmax_percentile = 50", "not above its min_percentile"),
        ('[segments.vip]\npages = ["/a"]\nexclude = ["recent_buyer"]', 'Did you mean "recent_buyers"'),
        ('[segments.recent_buyers]\nexclude = ["unlikely"]', "form a cycle"),
        ("[segments.vip]\nseen_within_days = 29", "cannot exceed lookback_days"),
        ("[segments.vip]\nnot_seen_for_days = 28", "can hold nobody"),
        ('[segments.vip]\nattributes = { tier = "gold" }', r"need a \[customers\] table"),
        ("[segments.vip]\nattributes = { age = { least = 3 } }", r'"least" under \[segments.vip.attributes.age\]'),
        ('[segments.vip]\nattributes = { email = "x" }', "contact details"),
        ('[segments.vip]\npages = ["/a"]\noutcome = "quote"', 'names the outcome "quote"'),
        ('[outcomes.quote]\nevent = ["q"]', r'"event" under \[outcomes.quote\].*Did you mean "events"'),
        ("[outcomes.quote]", "needs events, pages, categories or orders"),
        ('[export]\nsegments = ["vip"]', 'names "vip", which is not an enabled segment'),
        ("[segments.vip]\nmin_orders = 3\nmax_orders = 2", "max_orders below its min_orders"),
        ("[segments.vip]\nmin_churn_probability = 70", "less than or equal to 1"),
        ("[segments.vip]\nmin_churn_probability = 0.7\nnot_seen_for_days = 7", "needs a visit within 7 days"),
        ("[segments.vip]\nmin_customer_probability = 0.1\nnot_bought_for_days = 365", "fails not_bought_for_days"),
        ('[segments.vip]\namong = "buyers"\nmax_orders = 0', "fails max_orders"),
        ('[segments.vip]\ndid = { items = ["a"] }\ndid_not = { items = ["a", "b"] }', "meets did fails did_not"),
        ("[segments.vip]\ndid = { within_days = 3 }", r"under \[segments.vip.did\].*needs action, events"),
        ('[segments.vip]\ndid = [{ category = ["a"] }]', r'"category" under \[segments.vip.did\].*"categories"'),
        ('[segments.vip]\nrank_by = "revenue"', "rank_by = 'revenue'.*'expected_revenue'"),
        ("[segments.vip]\nids = [1, 2]", "names a file"),
        ("[segments.vip]\nmin_orders = 1\nmin_size = 9\nmax_exported = 8", "min_size above its max_exported"),
        ("keep_days = 60\n[segments.vip]\nnot_bought_for_days = 90", "cannot exceed keep_days"),
        (
            '[predictions]\ntargets = ["visitor"]\n[segments.vip]\nrank_by = "churn_probability"',
            r'rank_by, which needs the "churn" target. Add that to targets under \[predictions\]',
        ),
        (
            '[outcomes.quote]\nevents = ["q"]\n[segments.vip]\noutcome = "quote"\nmin_customer_percentile = 5',
            "Only the main outcome has that",
        ),
        ("keep_days = 30", "must be at least 35"),
    ],
)
def test_a_mistake_is_named(load, text, message):
    with pytest.raises(UserError, match=message):
        load(text)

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
        ("keep_days = 30", "must be at least 35"),
    ],
)
def test_a_mistake_is_named(load, text, message):
    with pytest.raises(UserError, match=message):
        load(text)

import re
from pathlib import Path

import pytest

from intentcast.config.load import load_site
from intentcast.config.section import Section
from intentcast.config.segments import Segment
from intentcast.config.site import Site
from intentcast.errors import UserError

ROOT = Path(__file__).parents[2]
FIVE_LINES = '[logs]\npath = "logs/"\nformat = "ga4"\n[warehouse]\npath = "warehouse/"\n'


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "site.toml").write_bytes(text.encode(encoding))
        return load_site(tmp_path / "site.toml")

    return load


def test_five_lines_are_a_whole_site_and_paths_start_at_their_folder(load, tmp_path):
    site = load(FIVE_LINES)

    assert (site.logs.path, site.warehouse.path) == (str(tmp_path / "logs"), str(tmp_path / "warehouse"))
    assert (site.sessions.gap_minutes, site.features.lookback_days, site.features.horizon_days) == (30, 28, 7)


def test_a_file_saved_by_notepad_reads_the_same(load):
    assert load(FIVE_LINES.replace("\n", "\r\n"), "utf-8-sig") == load(FIVE_LINES)


def test_any_key_can_come_from_the_environment(load, monkeypatch):
    monkeypatch.setenv("INTENTCAST_SESSIONS__GAP_MINUTES", "45")
    monkeypatch.setenv("INTENTCAST_LOGS__TIMEZONE", "Europe/Berlin")
    monkeypatch.setenv("INTENTCAST_OUTCOME__EVENTS", '["quote"]')
    monkeypatch.setenv("INTENTCAST_SEGMENTS__SALT", "007")

    site = load(FIVE_LINES)

    assert (site.sessions.gap_minutes, site.logs.timezone, site.logs.format) == (45, "Europe/Berlin", "ga4")
    assert (site.outcome.events, site.segments.salt) == (["quote"], "007")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FIVE_LINES + "[sessions]\nbot = false", r'"bot" under \[sessions\].*Did you mean "bots"'),
        (FIVE_LINES.replace("[warehouse]", "[warehose]"), r'"warehose".*Did you mean "warehouse"'),
        (FIVE_LINES.replace('"ga4"', '"ga4"\ntimezone = "mars time"'), "Give an IANA name"),
        (FIVE_LINES + "[sessions]\ngap = 5", 'Did you mean "gap_minutes"'),
        (FIVE_LINES + "[sessions]\ntimeout = 5", r'"timeout" under \[sessions\].*Choose from: gap_minutes, bots, '),
        (FIVE_LINES + "[database]", '"database".*Choose from: logs, warehouse, '),
        (FIVE_LINES.replace('format = "ga4"', ""), r'No "format" under \[logs\]'),
        (FIVE_LINES.split("[warehouse]")[0], r"No \[warehouse\] table.*with path"),
        (FIVE_LINES + '[logs.columns]\nvisitor = "id"', r'No "time" under \[logs.columns\]'),
        (FIVE_LINES.replace('"ga4"', '"ga4"\ntimezone = "Europe/Berln"'), 'Did you mean "Europe/Berlin"'),
        (FIVE_LINES + "[sessions]\ngap_minutes = 0", "gap_minutes = 0 .*greater than or equal to 1"),
        (FIVE_LINES + '[outcome]\nevents = "purchase"', "events = 'purchase' .*list"),
        (FIVE_LINES + "[segments]\nlikely_percent = 60", "more than 100"),
        ("[logs]\npath = logs", "not valid TOML.*line 2"),
    ],
)
def test_a_mistake_is_named(load, text, message):
    with pytest.raises(UserError, match=message):
        load(text)


@pytest.mark.parametrize("path", sorted(ROOT.glob("conf/*.toml")), ids=lambda path: path.name)
def test_the_example_sites_load(path):
    assert load_site(path).warehouse.path == str(ROOT / "conf" / "warehouse")


def test_every_setting_is_documented():
    def keys(section):
        yield from section.model_fields
        # A `Segment` adds only what is worked out from the keys of its table.
        for inner in set(section.__subclasses__()) - {Segment}:
            yield from keys(inner)

    documented = set(re.findall(r"\w+", " ".join(re.findall(r"`[^`]+`", (ROOT / "docs/settings.md").read_text()))))

    assert {*keys(Section), *Site.model_fields} - documented == set()

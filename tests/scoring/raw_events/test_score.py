import os
import random
import subprocess
import sys
from datetime import timedelta

import pandas as pd
import pytest

from intentcast import Project, UserError
from intentcast.identity import links
from intentcast.identity.links import first_logins, people
from intentcast.scoring.raw_events import people as module
from intentcast.scoring.raw_events.checking import checked_events, checked_instant
from intentcast.scoring.raw_events.people import linked_users
from tests.rows import at, day, event, events, rows_of
from tests.shop import last_day

pytestmark = pytest.mark.filterwarnings("error::FutureWarning")


def check_beside_the_night(folder):
    night = last_day(folder)
    scores = Project(folder / "site.toml").score_events(pd.read_parquet(folder / "warehouse/events"), at=night)
    published = pd.read_parquet(folder / f"warehouse/visitor_scores/day={night}")
    both = published.merge(scores, on="visitor_id", how="left", suffixes=("", "_again"))

    assert (both.visitor_id != both.person_id).any()
    assert (both.probability_again - both.probability).abs().max(skipna=False) < 1e-5
    assert both.probability_again.tolist() == pytest.approx(both.probability.tolist(), rel=1e-4)


def test_the_events_of_the_warehouse_get_the_nights_scores(trained):
    check_beside_the_night(trained)


def test_the_demos_events_get_the_nights_scores(demo):
    check_beside_the_night(demo[0])


@pytest.fixture
def counting(shop, monkeypatch):
    """Scores with a function of one person's features, in place of a model, to show what the model is given."""
    shop.set(logs={"timezone": "Europe/Berlin"}, customers={"path": "customers.csv", "attributes": ["tier"]})
    (shop.folder / "customers.csv").write_text("user_id,tier\nann,gold")
    shop.deliver("03-01", phone=["10:00,view,/,ann", "10:05,purchase"], laptop=["11:00"], other=["10:00"])
    shop.deliver("03-02", laptop=["11:00,view,/,ann"], other=["10:00"])
    shop.night("03-02")
    seen = []

    class Recorder:
        def predict(self, examples):
            seen.extend(examples.to_pylist())
            return examples["events"].to_numpy()

    monkeypatch.setattr("intentcast.steps.score_events.open_bundle", lambda bundle: Recorder())

    def features(when, *rows):
        seen.clear()
        given = pd.DataFrame(rows, columns=["visitor_id", "time", "event", "user_id", "order_id"])
        given = given.assign(time=given.time.map(at), offline=given.event == "order")
        scores = Project(shop.config).score_events(given, when)
        return dict(scores.fillna(-1).to_numpy()), seen

    return features


def test_links_purchases_and_attributes_are_as_of_the_instant_and_new_ones_count(counting):
    stored = [("phone", "10:00", "view", None, None), ("phone", "10:05", "purchase", None, None)]
    stored.append(("laptop", "11:00", "view", None, None))
    later = [("tablet", f"03-03 10:0{n}", "purchase", "ann", order) for n, order in enumerate(["T1", "T1", "T2"])]

    assert counting(at("10:02"), *stored)[0] == {"phone": 1, "laptop": -1}
    scores, seen = counting(day("03-01"), *stored, *later)
    assert scores == {"phone": 2, "laptop": 1, "tablet": -1}
    assert sorted((one["purchases"], one["attributes"]) for one in seen) == [(0, []), (1, [])]

    scores, [seen] = counting("2025-03-03", *stored, *later)
    assert scores == dict.fromkeys(["phone", "laptop", "tablet"], 6)
    assert (seen["purchases"], seen["devices"], seen["attributes"]) == (3, 3, ["tier=gold"])
    assert counting(day("03-03"))[0] == {}

    _, [seen] = counting("2025-03-03", *stored, (None, "03-03 09:00", "order", "ann", "T3"))
    assert (seen["purchases"], seen["step_events"][-1]) == (2, "order")
    for nobody in ("", "guest", 0):
        strangers = [(name, "03-03 10:00", "view", nobody, None) for name in "ab"]
        assert counting("2025-03-03", *strangers)[0] == {"a": 1, "b": 1}


def test_the_first_purchase_of_someone_whom_the_warehouse_does_not_know_is_scored(trained):
    events = pd.DataFrame({"visitor_id": "new", "time": "2025-03-17T09:00:00Z", "event": ["page_view", "purchase"]})
    project = Project(trained / "site.toml")

    looked, bought = (project.score_events(events.head(count), "2025-03-17").probability[0] for count in (1, 2))

    assert 0 < bought != looked > 0


def test_it_needs_neither_java_nor_tensorflow(trained):
    code = (
        "import sys, pandas, intentcast\n"
        "events = pandas.DataFrame({'visitor_id': [7], 'time': ['2025-03-16T10:00Z'], 'event': ['page_view']})\n"
        "[[visitor, probability]] = intentcast.Project().score_events(events, '2025-03-16').to_numpy()\n"
        "print(visitor, 0 < probability < 1, 'tensorflow' in sys.modules)"
    )
    no_java = os.environ | {"PATH": "", "JAVA_HOME": "/absent"}

    done = subprocess.run([sys.executable, "-c", code], cwd=trained, env=no_java, capture_output=True, text=True)

    assert done.stdout == "7 True False\n", done.stderr


def test_links_at_an_instant_are_those_that_spark_finds(spark, monkeypatch):
    for one in (links, module):
        monkeypatch.setattr(one, "MOST_DEVICES", 3)
    dice = random.Random(0)
    rows = [
        event(
            f"d{dice.randrange(150)}",
            at("10:00") + timedelta(minutes=dice.randrange(50)),
            user_id=f"u{dice.randrange(50)}",
        )
        for _ in range(200)
    ]
    spans = rows_of(people(first_logins(events(spark, rows))), "linked_device", "user_id", "since", "until")

    for instant in (at("10:00") + timedelta(minutes=minutes) for minutes in range(0, 51, 5)):
        expected = {device: user for device, user, since, until in spans if since <= instant < (until or at("12:00"))}
        assert linked_users(pd.DataFrame(row for row in rows if row["time"] <= instant)).to_dict() == expected != {}


GOOD = {"visitor_id": ["ann"], "time": ["2025-03-01 10:00+01:00"], "event": ["view"]}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (pd.DataFrame(GOOD).rename(columns={"time": "ts"}), "no column time. They have: visitor_id, ts, event"),
        (pd.DataFrame(), "no column visitor_id, time, event"),
        (GOOD, "not a pandas DataFrame"),
        (pd.DataFrame(GOOD | {"time": ["2025-03-01 10:00"]}), "without a zone in the column time"),
        (pd.DataFrame(GOOD | {"time": pd.to_datetime(["2025-03-01"])}), "without a zone"),
        (pd.DataFrame(GOOD | {"time": [1740823200]}), "numbers in the column time"),
        (pd.DataFrame(GOOD | {"time": ["soon"]}), "that is no time"),
        (pd.DataFrame(GOOD | {"event": [None]}), "1 of the events have no event"),
        (pd.DataFrame(GOOD | {"value": ["a lot"]}), "column value cannot be read as double"),
    ],
)
def test_events_that_cannot_be_scored_raise_with_the_cause(given, message):
    with pytest.raises(UserError, match=message):
        checked_events(given, "Europe/Berlin")


def test_ids_and_times_as_pandas_holds_them_are_those_of_the_table():
    given = (
        pd.DataFrame(GOOD).loc[[0, 0]].assign(visitor_id=[7, 8], user_id=[4711, None], event=pd.Categorical(["a", "b"]))
    )

    found = checked_events(given, "Europe/Berlin")

    assert (found.visitor_id.tolist(), found.user_id.tolist()[0], found.event.tolist()) == (
        ["7", "8"],
        "4711",
        ["a", "b"],
    )
    assert found.time[0] == at("09:00")
    assert checked_instant("2025-03-30", "Europe/Berlin") == at("03-30 21:59:59.999999")

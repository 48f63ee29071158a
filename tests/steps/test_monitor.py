"""Old nights of a trained shop, and what `monitor` and the report then make of them."""

import re
import shutil
from datetime import timedelta
from hashlib import sha256

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from playwright.sync_api import sync_playwright

from intentcast.campaigns.lift import Arm, Lift, Verdict
from intentcast.campaigns.tables import count_lifts
from intentcast.cli import main
from intentcast.features.store import FeatureStore
from intentcast.registry.access import registry_of
from intentcast.reporting.monitor_metrics import metrics
from intentcast.schemas import Target
from intentcast.steps.monitor import monitor
from intentcast.steps.nightly import nightly
from intentcast.steps.sessionize import sessionize
from intentcast.steps.train import train
from tests.by_hand import accuracy_by_hand, entrants_by_hand
from tests.rows import day
from tests.shop import last_day, opened, read_table

SCRIPT = "<script>document.title = 'run'</script>"


def test_monitor_judges_a_matured_night_of_an_earlier_version_and_its_control_arm(trained_copy, capsys):
    old = last_day(trained_copy) - timedelta(2)
    with opened(trained_copy) as run:
        train(run, [Target.VISITOR], "rule", until=old)
        nightly(run, old)
        visitor = monitor(run).findings["purchase"].models[Target.VISITOR]

    live, scores = visitor.live_accuracy.pooled, pd.read_parquet(trained_copy / f"warehouse/visitor_scores/day={old}")
    segments = run.site.segments
    draws = [int(sha256(f"{segments.salt}:{one}".encode()).hexdigest()[:8], 16) for one in set(scores.person_id)]
    assert (live.nights, live.versions, visitor.served.version) == ([old], [3], 2)
    assert live.part.examples == len(draws)
    assert live.control.part.examples == sum(100 * draw / 2**32 < segments.control_percent for draw in draws)
    assert "which version 3 scored" in " ".join(capsys.readouterr().out.split())


@pytest.fixture(scope="module")
def shop_with_a_past(spark, demo, tmp_path_factory):
    folder = shutil.copytree(demo[0], tmp_path_factory.mktemp("past") / "demo")
    with (folder / "site.toml").open("a") as settings:
        settings.write(f'[segments.odd]\npages = ["/shoes/*", "{SCRIPT}"]\nadvice = "=cmd() {SCRIPT}"\n')
        settings.write("[monitor]\nsince = 2000-01-01\n")
    last = last_day(folder)
    with opened(folder) as run:
        train(run, model="rule", until=last - timedelta(12))
        nightly(run, last - timedelta(10), first=last - timedelta(12))
        nightly(run, last)
    with opened(folder) as run:
        return folder, monitor(run).findings["purchase"]


def test_monitor_agrees_with_pandas_on_the_tables_and_logs_it_to_mlflow(shop_with_a_past):
    folder, findings = shop_with_a_past
    with opened(folder) as run:
        client = registry_of(run).store.client
        logged = client.search_runs(
            [client.get_experiment_by_name("intentcast").experiment_id], "tags.monitor = 'purchase'"
        )
    found = logged[0].data.metrics

    live = findings.models[Target.VISITOR].live_accuracy
    expected = accuracy_by_hand(folder / "warehouse", live.pooled.nights)
    assert found == pytest.approx(metrics(findings))
    assert len(live.by_night) == 3
    assert {name: found[f"live/{name}"] for name in expected} == pytest.approx(expected, abs=0.002)
    for segment in ("likely_buyers", "odd", None):
        lift = findings.lifts[segment or "all segments"]
        for arm, people in entrants_by_hand(folder / "warehouse", segment).groupby("arm"):
            assert getattr(lift, arm)[:3] == pytest.approx((len(people), people.bought.sum(), people.revenue.sum()))


def test_where_nobody_was_treated_one_dealing_of_the_arms_in_twenty_shows_a_lift(shop_with_a_past):
    folder, findings = shop_with_a_past
    people = entrants_by_hand(folder / "warehouse")
    ids, revenue = people.person_id.tolist(), people.revenue.to_numpy()
    lifts = []
    for salt in range(400):
        held = np.array([sha256(f"{salt}:{one}".encode()).digest()[0] < 26 for one in ids])
        arms = [
            Arm(side.sum(), people.bought[side].sum(), revenue[side].sum(), (revenue[side] ** 2).sum())
            for side in (~held, held)
        ]
        lifts.append(Lift(*arms, days=12))

    assert findings.verdict(findings.lifts["all segments"]) is Verdict.TOO_EARLY
    in_buyers = np.mean([not one.difference.low < 0 < one.difference.high for one in lifts])
    in_revenue = np.mean([not one.revenue.low < 0 < one.revenue.high for one in lifts])
    verdicts = np.mean([one.verdict(0.2) is not Verdict.TOO_EARLY for one in lifts])
    print(
        f"{len(people):,} people. Found in buyers {in_buyers:.2%}, in revenue {in_revenue:.2%}, verdicts {verdicts:.2%}"
    )
    assert 0.02 <= in_buyers <= 0.08
    assert in_revenue <= 0.08
    assert verdicts <= 0.01


def test_a_lift_planted_in_the_logs_is_recovered_and_a_limit_passed_raises_the_alarm(
    shop_with_a_past, tmp_path, capsys
):
    folder = shutil.copytree(shop_with_a_past[0], tmp_path / "demo")
    people = entrants_by_hand(folder / "warehouse")
    targeted = people[people.arm == "target"]
    persuaded = targeted[~targeted.bought].sample(round(0.03 * len(targeted)), random_state=0)
    noon = pd.Timestamp(last_day(folder)) - pd.Timedelta(hours=12)
    rows = [
        {"user_pseudo_id": who, "event_timestamp": noon.value // 1000 + n, "event_name": "purchase"}
        | {"event_params": [{"key": "k"}], "ecommerce": {"transaction_id": f"planted {n}", "purchase_revenue": 100.0}}
        for n, who in enumerate(persuaded.person_id)
    ]
    pq.write_table(pa.Table.from_pylist(rows), folder / "logs/campaign.parquet")
    with (folder / "site.toml").open("a") as settings:
        settings.write("max_age_days = 1\n")

    with opened(folder) as run:
        sessionize(run)
        findings = monitor(run).findings["purchase"]

    lift = findings.lifts["all segments"]
    print(f"Recovered {lift.difference:+.2%} in buyers and {lift.revenue:+.2f} in revenue")
    assert findings.verdict(lift) is Verdict.RAISES
    assert lift.difference.low < 0.03 < lift.difference.high
    assert 0 < lift.revenue.low < 3 < lift.revenue.high
    with pytest.raises(SystemExit, match="2"):
        main(["monitor", "-c", str(folder / "site.toml"), "--day", str(last_day(folder) - timedelta(10))])
    assert re.search(r"(?s)last 2 days.*intentcast train", capsys.readouterr().err)
    assert max(read_table(folder / "warehouse", "runs"), key=lambda row: row["started_at"])["state"] == "stopped"


@pytest.mark.slow
def test_a_new_salt_begins_the_count_again_and_a_dropped_list_to_leave_alone_is_no_campaign(shop):
    shop.set(segments={"staff": {"use": "suppress", "events": ["admin"]}, "control_percent": 50})
    shop.set(monitor={"since": day("03-01")})
    for on in ("03-01", "03-02"):
        shop.deliver(on, boss=["10:00,admin", "10:01", "10:02,purchase"], ann=["10:00", "10:01"], bob=["10:00"])
    shop.night("03-01")
    del shop.settings["segments"]["staff"]
    shop.set()
    shop.night("03-02")

    with shop.run() as run:
        lifts = monitor(run).findings["purchase"].lifts
    assert set(lifts) == {"staff", "recent_buyers", "unlikely", "all segments"}

    shop.set(segments={"salt": "new"})
    shop.night("03-02")
    assert shop.table("_entries") == []


@pytest.mark.slow
def test_nights_that_are_settled_are_not_counted_again_until_a_late_purchase_changes_them(shop):
    shop.set(monitor={"lift_days": 1, "since": day("03-01")}, segments={"all": {"events": ["view"]}})
    for n in range(1, 5):
        shop.deliver(f"03-0{n}", **{f"v{n}": ["10:00"], f"v{n - 1}": ["11:00,purchase"], "ann": ["10:00"]})
    shop.night("03-04", first=day("03-01"))

    def people_and_buyers():
        with shop.run() as run, run.transaction() as transaction:
            nights = [day(f"03-0{n}") for n in (1, 2, 3)]
            lift = count_lifts(run, transaction, FeatureStore(run, transaction, day("03-04")), nights, day("03-04"))[
                "all"
            ]
        return lift.target.people + lift.control.people, lift.target.buyers + lift.control.buyers

    # If this were read, Spark would fail on it.
    settled = next((shop.warehouse / "purchases/day=2025-03-02").glob("*.parquet"))
    content = settled.read_bytes()
    settled.write_bytes(b"damaged")
    assert people_and_buyers() == (4, 3)

    settled.write_bytes(content)
    shop.deliver("03-02", name="late.csv", ann=["12:00,purchase"])
    shop.sessionize()
    assert people_and_buyers() == (4, 4)


INK = """image => {
    const canvas = new OffscreenCanvas(200, 150).getContext('2d');
    canvas.drawImage(image, 0, 0, 200, 150);
    const pixels = canvas.getImageData(0, 0, 200, 150).data;
    return pixels.filter((blue, place) => place % 4 == 2 && blue > pixels[place - 2] + 60).length;
}"""


def test_the_report_draws_its_charts_in_a_browser_with_no_network_and_fits_a_phone(shop_with_a_past, tmp_path):
    folder, findings = shop_with_a_past
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    mailed = shutil.copy(folder / f"warehouse/reports/{last_day(folder)}.html", tmp_path / "mailed.html")
    requests = []

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(
            offline=True, viewport={"width": 360, "height": 740}
        )
        page.on("request", lambda request: requests.append(request.url))
        page.goto(mailed.as_uri())
        ink = {image.get_attribute("alt"): image.evaluate(INK) for image in page.locator("img").all()}
        headings, text = page.locator("h2").all_inner_texts(), page.locator("body").inner_text()
        width, scripts = page.evaluate("[document.documentElement.scrollWidth, document.scripts.length]")

    assert requests == [mailed.as_uri()]
    assert set(ink) == {"The segments to target, night by night", "Buyers found", "Events each day"}
    assert min(ink.values()) > 30
    assert (width, scripts, headings[0]) == (360, 0, "What to do today")
    assert f"=cmd() {SCRIPT}" in text
    top_tenth = findings.models[Target.VISITOR].live_accuracy.pooled.ranks.top_tenth
    assert f"The top tenth holds {top_tenth.value:.0%} of buyers" in text
    assert f"{findings.lifts['all campaigns'].target.people:,}" in text
    assert len(list((folder / "warehouse/reports").iterdir())) == 4

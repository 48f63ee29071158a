"""Public logs, with the counts that their descriptions give."""

from datetime import date

import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

from intentcast.config.load import load_site
from intentcast.ingest.feed_checks import logged_days
from intentcast.steps.context import running
from intentcast.steps.first_run import first_run
from intentcast.steps.init import init
from intentcast.steps.nightly import ingest_night
from intentcast.steps.sessionize import sessionize


def initialised(logs, folder, bots=False, **options):
    init(str(logs), folder / "site.toml", **options)
    site = load_site(folder / "site.toml")
    return site.model_copy(update={"sessions": site.sessions.model_copy(update={"bots": bots})})


def table(folder, name, *columns):
    found = ds.dataset(folder / "warehouse" / name, partitioning="hive").to_table(list(columns) or None)
    return found.to_pandas()


@pytest.mark.parametrize(
    ("name", "zone", "rows", "sessions"),
    [
        ("yoochoose", None, None, (3520, 231)),
        ("yoochoose-16k", None, None, (16_148, 1169 + 71)),
        ("taobao", "Asia/Shanghai", 84_476, None),
        ("snowplow", None, 934, None),
    ],
)
def test_a_small_set_goes_from_init_to_segments_from_the_rule(spark, real_logs, tmp_path, name, zone, rows, sessions):
    site = initialised(real_logs / name, tmp_path, timezone=zone)

    with running(site, "run") as run:
        first_run(run)

    found = table(tmp_path, "sessions")
    assert run.record.rows_read == len(table(tmp_path, "events")) + len(table(tmp_path, "rejected"))
    assert run.record.rows_read == rows or (len(found), found.purchased.sum()) == sessions
    assert set(table(tmp_path, "segments").model) <= {"rule", "unfitted rule"}
    assert len(table(tmp_path, "segments")) > 0


def test_ga4_gives_its_known_sessions_and_none_of_its_buyers_is_a_bot(spark, real_logs, tmp_path):
    with running(initialised(real_logs / "ga4", tmp_path, bots=True), "sessionize") as run:
        sessionize(run)

    sessions = table(tmp_path, "sessions", "purchased")
    assert (run.record.rows_read, run.record.rows_rejected) == (2_292_046, {})
    assert (len(sessions), sessions.purchased.sum()) == (199_447, 2086)
    assert len(logged_days(run.manifest(), run.site.nightly)) == 58


def test_ga4s_january_a_night_at_a_time_with_late_rows_equals_one_rebuild(spark, real_logs, tmp_path):
    days = sorted((real_logs / "ga4").glob("events_202101*"))
    logs, late = tmp_path / "logs", {}
    logs.mkdir()
    for folder in ("nightly", "at once"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "site.toml").write_text(
            '[logs]\npath="../logs"\nformat="ga4"\n[warehouse]\npath="warehouse"'
        )

    for night, path in enumerate(days):
        rows = pq.read_table(path)
        held = pc.and_(pc.equal(pc.bit_wise_and(rows["event_timestamp"], 15), 0), night + 2 < len(days))
        late[night + 2] = rows.filter(held)
        pq.write_table(rows.filter(pc.invert(held)), logs / path.name)
        if night in late:
            assert len(late[night]) > 500
            pq.write_table(late[night], logs / f"late_{night}.parquet")
        with running(load_site(tmp_path / "nightly/site.toml"), "nightly") as run:
            ingest_night(run, date(2021, 1, night + 1))
    with running(load_site(tmp_path / "at once/site.toml"), "sessionize") as run:
        sessionize(run)

    by_night, at_once = (
        table(tmp_path / name, "sessions").set_index("session_id").sort_index() for name in ("nightly", "at once")
    )
    assert by_night.equals(at_once)
    assert at_once.event_count.sum() == sum(pq.read_metadata(path).num_rows for path in days)

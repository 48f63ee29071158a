import os
import time
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from intentcast.config.load import load_site
from intentcast.errors import UserError
from intentcast.ingest.settings import check_settings
from intentcast.storage.manifest import MANIFEST, Manifest
from tests.rows import at


def hours(first, last):
    return [f"v{n},{(at('00:00') + timedelta(hours=n)).isoformat()},view,/," for n in range(first, last)]


def visitors(shop):
    return sorted(visitor for (visitor,) in shop.table("events", "visitor_id"))


def forget_the_checksums(shop):
    """As in a manifest of format 1, whose sums were over other columns."""
    manifest = Manifest.model_validate_json((shop.warehouse / MANIFEST).read_text())
    for entry in manifest.files.values():
        for part in (*entry.last_read.values(), *entry.holds.values(), *entry.taken.values()):
            part.checksum += 1
    (shop.warehouse / MANIFEST).write_text(manifest.model_dump_json())


def test_a_window_of_48_hours_keeps_every_row_once_whatever_the_stored_checksums(shop):
    for start in (0, 8, 14):
        shop.deliver("03-01", *hours(start, start + 48), name="latest.csv")
        record = shop.sessionize()
        if not start:
            forget_the_checksums(shop)

    assert len(shop.table("events", on="03-01")) == 24
    assert visitors(shop) == sorted(f"v{n}" for n in range(62))
    assert (shop.table("rejected"), record.warnings) == ([], [])


def test_only_a_version_that_repeats_each_days_first_event_replaces_the_last(shop):
    shop.deliver("03-01", name="all.csv", ann=["10:00"], bob=["03-02 09:00"], typo=["11:00", "03-02 12:00"])
    shop.deliver("03-03", name="latest.csv", cat=["10:00"], dan=["11:00"])
    shop.deliver("03-04", name="web1.csv", eve=["10:00"], fay=["11:00"])
    shop.deliver("03-05", name="one.csv", wrong=["10:00"], gus=["11:00"])
    shop.deliver("03-06", name="by arrival.csv", hal=["10:00"], ida=["08:00", "11:00"])
    shop.sessionize()

    shop.deliver("03-01", name="all.csv", ann=["10:00,cart"], bob=["03-02 09:00", "03-03 09:00"])
    # Late rows and another server's rows cover the same hours as these files, but are other events.
    shop.deliver("03-03", name="latest.csv", late=["09:00", "12:00"])
    (shop.logs / "web1.csv").unlink()
    shop.deliver("03-04", name="web2.csv", other=["09:00", "12:00"])
    shop.deliver("03-05", name="one.csv", gus=["11:00"])
    shop.deliver("03-06", name="by arrival.csv", ida=["08:00", "11:00", "12:00"])
    by_arrival, one = shop.sessionize().warnings

    kept = ["ann", *["bob"] * 2, "cat", "dan", "eve", "fay", "gus", "hal", *["ida"] * 3, *["late"] * 2, *["other"] * 2]
    assert visitors(shop) == [*kept, "wrong"]
    assert "`intentcast sessionize --withdraw one.csv`" in one
    assert "--withdraw 'by arrival.csv'" in by_arrival

    shop.sessionize(withdrawn=["one.csv"])
    assert visitors(shop) == kept
    for name, message in (("web.csv", 'Did you mean "web[12].csv"'), ("x", "Choose from"), ("all.csv", "Move it away")):
        with pytest.raises(UserError, match=message):
            shop.sessionize(withdrawn=[name])


def test_the_tables_follow_a_delta_table_through_deletes_updates_and_compaction(shop):
    def append(*rows):
        columns = dict(zip(("visitor", "time", "event"), zip(*rows, strict=True), strict=True))
        write_deltalake(
            folder, pa.table(columns | {"page": ["/"] * len(rows), "user": [""] * len(rows)}), mode="append"
        )

    folder = shop.folder.parent / "table"
    shop.set(logs={"path": str(folder)})
    append(("ann", at("10:00"), "view"), ("bob", at("11:00"), "purchase"))
    append(("cat", at("03-02 10:00"), "view"))
    append(("dan", at("03-03 10:00"), "view"))
    shop.sessionize()

    DeltaTable(folder).delete("visitor = 'bob' or visitor = 'dan'")
    DeltaTable(folder).update({"event": "'cart'"}, predicate="visitor = 'ann'")
    append(("eve", at("03-09 10:00"), "view"))
    DeltaTable(folder).optimize.compact()
    DeltaTable(folder).vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False)
    record = shop.ingest("03-09")

    by_night = shop.built()
    assert shop.table("events", "visitor_id", "event") == [("ann", "cart"), ("cat", "view"), ("eve", "view")]
    assert (by_night["rejected"], by_night["purchases"]) == ([], [])
    assert not any("left out" in warning for warning in record.warnings)

    append(("fay", at("03-09 11:00"), "view"))
    DeltaTable(folder).delete("visitor = 'fay'")
    DeltaTable(folder).update({"page": "'/'"}, predicate="visitor = 'eve'")
    shop.sessionize(rebuild=True)
    assert shop.built() == by_night


def test_a_row_from_the_future_stays_rejected_in_a_rebuild_after_its_time_has_come(shop):
    soon = datetime.now(UTC) + timedelta(days=1, seconds=1)
    shop.deliver("03-01", f"early,{soon.isoformat()},view,/,", ann=["10:00"])
    shop.sessionize()
    before = shop.built()

    time.sleep(1)
    os.chmod(shop.logs / "03-01.csv", 0o600)
    shop.sessionize(rebuild=True)

    assert shop.table("rejected", "reason") == [("future_time",)]
    assert shop.built() == before


def test_pings_make_nobody_a_bot_and_rows_without_consent_have_their_own_reason(shop):
    shop.set(events={"ping": ["ping"]}, sessions={"bot_events": 3})
    shop.set(logs={"columns": shop.settings["logs"]["columns"] | {"consent": "ok"}})
    rows = [f"ann,2025-03-01T10:0{n}:00Z,{'ping' if n else 'view'},/,,true" for n in range(6)]
    rows += [",2025-03-01T11:00:00Z,view,/,,false", ",2025-03-01T11:00:00Z,view,/,,"]
    (shop.logs / "03-01.csv").write_text("\n".join(["visitor,time,event,page,user,ok", *rows, ""]))

    record = shop.sessionize()

    assert (record.rows_accepted, record.rows_rejected) == (6, {"no_consent": 1, "no_visitor": 1})


def test_a_night_stops_when_its_logs_end_in_the_afternoon_of_the_sites_clock(shop):
    shop.set(logs={"timezone": "Europe/Berlin"})
    for on, until in (("03-01", 23), ("03-02", 14)):
        shop.deliver(on, **{f"v{hour}.{n}": [f"{hour:02}:51"] for hour in range(6, until) for n in range(5)})

    with pytest.raises(UserError, match=r"2025-03-02 looks broken.*The logs end before 15:00"):
        shop.ingest("03-02", accept=False)


def test_the_settings_that_format_1_recorded_match_the_same_file_today(tmp_path):
    (tmp_path / "site.toml").write_text(
        '[logs]\npath = "logs"\nformat = "table"\ncolumns = {visitor = "v", time = "t"}\n'
        '[orders]\npath = "orders"\ncolumns = {user = "u"}\n[warehouse]\npath = "warehouse"'
    )
    unset = dict.fromkeys(f"logs.{key}" for key in ("time_format", "date_order", "decimal", "cookie", "hash_key"))
    built_with = unset | {"logs.format": "table", "logs.timezone": "UTC", "sessions.gap_minutes": 30}
    built_with |= {"sessions.bots": True, "sessions.bot_events": 2000, "sessions.bot_minutes": 600}
    built_with |= {"logs.columns": {"visitor": "v", "time": "t"}}
    built_with |= {"orders": {"columns": {"user": "u"}, "line_items": False}}
    site = load_site(tmp_path / "site.toml")

    check_settings(site, Manifest(built_with=built_with))
    with pytest.raises(UserError, match="gap_minutes was 20"):
        check_settings(site, Manifest(built_with=built_with | {"sessions.gap_minutes": 20}))

import csv
import io
from hashlib import sha256

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from intentcast.errors import UserError
from intentcast.steps.export import export
from intentcast.steps.first_run import first_run
from intentcast.steps.forget import forget
from intentcast.storage.tables import SEGMENTS
from tests.rows import day
from tests.shop import changing, traces


def sha(text):
    return sha256(text.encode()).hexdigest()


def read(shop, on, name):
    with (shop.warehouse / f"exports/2025-{on}/{name}.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def column(shop, on, name, header):
    return sorted(row[header] for row in read(shop, on, name))


def exported(shop, **options):
    with shop.run() as run:
        return {f"{one.destination}/{one.segment}": one for one in export(run, **options).files}


def in_control(name):
    return int(sha(f"intentcast:{name}")[:8], 16) < 0.1 * 2**32


def test_files_hold_only_the_targeted_who_consented_and_later_ones_say_whom_to_remove(shop):
    crowd = [f"v{n}" for n in range(130)]
    targeted, control = ([name for name in crowd if in_control(name) is side] for side in (False, True))
    refuses, silent, unlisted, twin, no_contact, leaves, withdraws = targeted[:7]
    consent = {refuses: "No", silent: ""}
    email = {name: f"{name}@example.com" for name in crowd} | {twin: f"{control[0]}@example.com", no_contact: ""}

    def customers():
        rows = [f"u{name};{email[name]};{consent.get(name, 'TRUE')}" for name in crowd if name != unlisted]
        (shop.folder / "customers.csv").write_text("\n".join(["User ID;E-Mail;Consent", *rows]))

    customers()
    shop.set(
        customers={"path": "customers.csv"}, segments={"all": {"seen_within_days": 1}}, export={"segments": ["all"]}
    )
    visits = {name: [f"10:00,view,/,u{name}"] for name in crowd}
    shop.deliver("03-01", **visits, stranger=["10:00", "10:01,purchase"])
    shop.night("03-01")

    sent = exported(shop)

    reached = targeted[5:]
    assert column(shop, "03-01", "meta/all", "email") == sorted(sha(email[name]) for name in reached)
    assert column(shop, "03-01", "google/all", "Email") == sorted(sha(email[name]) for name in reached)
    assert column(shop, "03-01", "csv/all", "visitor_id") == sorted([*targeted, "stranger"])
    assert sent["meta/all"].people == len(reached)
    assert sent["meta/all"].left_out == {
        "held back in control": len(control),
        **dict.fromkeys(["not logged in", "not in the customer table", "refused consent", "no consent recorded"], 1),
        "share a mailbox with someone in control or who refused": 1,
        "no usable e-mail address or phone number": 1,
    }
    assert read(shop, "03-01", "meta/all.remove") == []
    assert [path for path in (shop.warehouse / "exports").rglob("*") if path.stat().st_mode & 0o007] == []

    before = shop.table("segments")
    shop.set(segments={"likely_buyers": {"min_percentile": 10}})
    with pytest.raises(UserError, match="--force"):
        shop.night("03-01")
    assert shop.table("segments") == before
    with shop.run() as run:
        first_run(run)
    assert ("were exported, and stay" in run.record.warnings[-1], shop.table("segments")) == (True, before)
    shop.night("03-01", force=True)
    assert len(shop.table("segments")) > len(before)

    consent[withdraws] = "false"
    customers()
    shop.set(export={"nightly": True})
    shop.deliver("03-02", **{name: visits[name] for name in crowd if name != leaves})
    shop.night("03-02")
    gone = sorted(sha(email[name]) for name in (leaves, withdraws))
    assert column(shop, "03-02", "google/all.remove", "Email") == gone
    assert column(shop, "03-02", "csv/all.remove", "visitor_id") == sorted([leaves, "stranger"])
    assert "2 taken off it" in (shop.warehouse / "reports/2025-03-02.html").read_text()

    consent |= dict.fromkeys(reached[2:30], "0")
    customers()
    again = exported(shop, to=["google", "meta"])
    assert column(shop, "03-02", "google/all.remove", "Email") == sorted(sha(email[name]) for name in reached[:30])
    assert (again["meta/all"].needed, again["meta/all"].removed) == (100, len(reached))
    assert not (shop.warehouse / "exports/2025-03-02/meta/all.csv").exists()
    assert len(read(shop, "03-02", "csv/all")) == len(targeted) - 1
    assert traces(shop.warehouse, "@example.com") == []


@pytest.mark.slow
def test_ga4_goes_by_the_logs_latest_consent_and_what_a_log_holds_stays_text_and_private(shop):
    lines = [
        "visitor,time,event,page,user,consent",
        "yes,2025-03-01T10:00,view,/account/ann@example.com,Ann@example.com,granted",
        "=cmd(),2025-03-01T10:00,view,/call/+4530123456,,granted",
        "changed,2025-03-01T10:00,view,/,,granted",
        "changed,2025-03-01T10:05,purchase,/,,denied",
        "unasked,2025-03-01T10:00,view,/,,",
        "bob@example.com,never,view,/,,",
    ]
    (shop.logs / "log.csv").write_text("\n".join(lines))
    columns = {name: name for name in lines[0].split(",")}
    shop.set(logs={"columns": columns}, export={"ga4_stream_id": 77, "segments": ["all"]})
    shop.set(segments={"control_percent": 0, "all": {"seen_within_days": 1}})
    shop.set(nightly={"max_unreadable_percent": 50})
    shop.night("03-01")

    sent = exported(shop, to=["ga4", "csv"])

    assert read(shop, "03-01", "ga4/all") == [
        {"client_id": name, "stream_id": "77", "segment": "all"} for name in ("'=cmd()", "yes")
    ]
    assert sent["ga4/all"].left_out == {"no consent recorded": 1, "refused consent": 1}
    assert column(shop, "03-01", "csv/all", "user_id")[-1] == sha("ann@example.com")
    assert traces(shop.warehouse, "@example.com", "30123456") == []
    with pytest.raises(UserError, match=r"(?s)no customer table.*\[customers\]"):
        exported(shop, to=["meta"])
    with pytest.raises(UserError, match='Did you mean "all"'):
        exported(shop, segments=["al"])

    shop.set(export={"require_consent": False})
    assert exported(shop, to=["ga4"])["ga4/all"].people == 4

    del shop.settings["segments"]["all"]
    shop.set(export={"segments": []})
    exported(shop, to=["ga4"])
    assert column(shop, "03-01", "ga4/all.remove", "segment") == ["none"] * 4
    assert read(shop, "03-01", "ga4/all") == []


def publish(shop, on, *members):
    """A night's `segments`, from each member's visitor id, person id and probability."""
    names, rest = ("visitor_id", "person_id", "probability"), {"segment": "all", "arm": "target", "model": "lstm"}
    rows = [dict(zip(names, member, strict=True)) | rest for member in members]
    content = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows, SEGMENTS.columns), content)
    with changing(shop.warehouse) as transaction:
        transaction.append(SEGMENTS, day(on), "part.parquet", content.getvalue())


def test_a_no_holds_however_old_and_the_forgotten_are_in_one_removal_file(shop, capsys):
    lines = [
        "visitor,time,event,user,consent",
        "anns,2025-01-01T10:00,view,,no",
        "anns,2025-03-01T10:00,view,ann,",
        "bobs,2025-03-01T10:00,view,bob,yes",
        ",2025-03-01T11:00,view,bob,no",
        "cats-phone,2025-03-01T10:00,view,cat,yes",
        "dans,2025-03-01T10:00,view,dan,yes",
        "guest,2025-03-01T10:00,view,,",
    ]
    (shop.logs / "log.csv").write_text("\n".join(lines))
    rows = [f"{user},{user}@example.com,yes" for user in ("ann", "bob", "cat", "dan", "eve-user", "fay")]
    (shop.folder / "customers.csv").write_text("\n".join(["user_id,email,consent", *rows]))
    shop.set(logs={"columns": {name: name for name in lines[0].split(",")}}, customers={"path": "customers.csv"})
    shop.set(segments={"control_percent": 0, "all": {"seen_within_days": 1}})
    shop.set(export={"segments": ["all"], "to": ["google", "ga4", "csv"], "ga4_stream_id": 7})
    shop.sessionize()
    scores = {"anns": 0.1, "bobs": 0.3, "cats-phone": 0.4, "dans": 0.2, "guest": 0.5}
    staying = [(device, device, score) for device, score in scores.items() if device != "cats-phone"]
    staying.append((None, "user:fay", None))
    publish(shop, "03-01", *staying, ("cats-phone", "cats-phone", 0.4), (None, "user:eve-user", None))

    def crm(on):
        return [(row["person_id"], row["consent"]) for row in read(shop, on, "csv/all")]

    def hashes(*users):
        return sorted(sha(f"{user}@example.com") for user in users)

    sent = exported(shop)
    assert column(shop, "03-01", "google/all", "Email") == hashes("cat", "dan", "eve-user", "fay")
    assert column(shop, "03-01", "ga4/all", "client_id") == ["cats-phone", "dans"]
    assert sent["ga4/all"].left_out == {"never seen on a device": 2, "refused consent": 2, "no consent recorded": 1}
    in_order = [("guest", ""), ("cats-phone", "yes"), ("bobs", "no"), ("dans", "yes"), ("anns", "no")]
    assert crm("03-01") == [*in_order, ("user:eve-user", "yes"), ("user:fay", "yes")]

    with shop.run() as run:
        forget(run, users=["cat"], visitors=["user:eve-user"])
    signs = ("cats-phone", "eve-user", *hashes("cat", "eve-user"))
    assert traces(shop.warehouse, *signs) == ["_removals.json"]
    assert [person for person, _ in crm("03-01")] == ["guest", "bobs", "dans", "anns", "user:fay"]

    publish(shop, "03-02", *staying)
    exported(shop)
    assert column(shop, "03-02", "google/all.remove", "Email") == hashes("cat", "eve-user")
    assert column(shop, "03-02", "ga4/all.remove", "client_id") == ["cats-phone"]
    assert column(shop, "03-02", "csv/all.remove", "user_id") == ["cat", "eve-user"]

    publish(shop, "03-03", *staying)
    (shop.folder / "customers.csv").write_text("user_id,email,consent\nC-17,dan@example.com,yes")
    with shop.run() as run:
        export(run)
    assert traces(shop.warehouse, *signs) == []
    assert column(shop, "03-03", "google/all.remove", "Email") == hashes("dan", "fay")
    assert [text.split(".")[0] for text in run.record.warnings] == [
        "Nobody is exported to google for all",
        "None of the customer table's ids matches a login in the logs",
    ]
    assert 'the customer table has "C-17", and the logs have "ann"' in capsys.readouterr().out

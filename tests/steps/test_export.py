import csv
from hashlib import sha256

import pytest

from intentcast.errors import UserError
from intentcast.steps.export import export
from intentcast.steps.first_run import first_run
from tests.shop import intentcast, traces


def sha(text):
    return sha256(text.encode()).hexdigest()


def read(shop, on, name):
    with (shop.warehouse / f"exports/2025-{on}/{name}.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def column(shop, on, name, header):
    return sorted(row[header] for row in read(shop, on, name))


def exported(shop, **options):
    with shop.run() as run:
        return {f"{one.destination}/{one.segment}": one for one in export(run, **options)}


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

    before = shop.table("segments")
    shop.set(segments={"likely_buyers": {"min_percentile": 10}})
    done = intentcast("nightly", "--day", "2025-03-01", cwd=shop.folder)
    assert (done.returncode, "--force" in done.stderr, shop.table("segments")) == (2, True, before)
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
    assert "2 to remove" in (shop.warehouse / "reports/2025-03-02.html").read_text()

    consent |= dict.fromkeys(reached[2:30], "0")
    customers()
    again = exported(shop, to=["google", "meta"])
    assert column(shop, "03-02", "google/all.remove", "Email") == sorted(sha(email[name]) for name in reached[:30])
    assert (again["meta/all"].needed, again["meta/all"].removed) == (100, len(reached))
    assert not (shop.warehouse / "exports/2025-03-02/meta/all.csv").exists()
    assert len(read(shop, "03-02", "csv/all")) == len(targeted) - 1
    assert traces(shop.warehouse, "@example.com") == []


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

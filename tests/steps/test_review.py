import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from datetime import date
from signal import SIGKILL
from urllib.request import urlopen

import pandas as pd
import pytest
from mlflow import MlflowClient

from intentcast.config.load import load_site
from intentcast.errors import UserError
from intentcast.registry.access import open_registry, registry_of
from intentcast.registry.champions import serving
from intentcast.schemas import Target
from intentcast.steps.context import running
from intentcast.steps.nightly import nightly
from intentcast.steps.review import promote, rollback
from intentcast.steps.train import train
from tests.shop import intentcast

VISITOR = Target.VISITOR


@pytest.fixture
def server(tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = f"mlflow server --host 127.0.0.1 --port {port} --workers 1 --backend-store-uri sqlite:///server.db"
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with (tmp_path / "server.log").open("w") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", *command.split()],
            cwd=tmp_path,
            env=environment,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        for _ in range(240):
            with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/health", timeout=5):
                break
            time.sleep(0.5)
        else:
            pytest.fail((tmp_path / "server.log").read_text())
        yield f"http://127.0.0.1:{port}"
    finally:
        os.killpg(process.pid, SIGKILL)
        process.wait()


@pytest.mark.slow
def test_train_review_promote_score_and_roll_back_against_a_server(server, trained_copy, monkeypatch):
    monkeypatch.setenv("INTENTCAST_TRACKING__URI", server)
    monkeypatch.setenv("INTENTCAST_GATE__PROMOTION", "manual")
    site, client = load_site(trained_copy / "site.toml"), MlflowClient(server, server)
    last = max((trained_copy / "warehouse/segments").iterdir()).name

    def scored_by():
        with running(site, "nightly") as run:
            nightly(run, date.fromisoformat(last.removeprefix("day=")))
        return set(pd.read_parquet(trained_copy / "warehouse/session_scores" / last).model_version)

    with running(site, "train") as run:
        train(run, [Target.SESSION], "lightgbm", tune=True, trials=3)
    version = client.get_model_version("intentcast-session", "2")
    parent = client.get_run(version.run_id)
    trials = client.search_runs([parent.info.experiment_id], f"tags.mlflow.parentRunId = '{version.run_id}'")
    assert (version.tags["gate"], registry_of(run).champion(Target.SESSION).number) == ("passed", 1)
    assert all(words in version.description for words in ("It passed the gate", "model_card.html", "| page view 3"))
    assert len(trials) == 3
    assert parent.data.metrics["validation_auc"] == max(trial.data.metrics["validation_auc"] for trial in trials)

    promoted = intentcast(
        "promote", "--target", "session", "--why", "Beats the rule", "--by", "reviewer", cwd=trained_copy
    )
    assert (promoted.returncode, promoted.stderr) == (0, "")
    assert scored_by() == {2}

    rolled_back = intentcast("rollback", "--target", "session", "--why", "Too few leads", cwd=trained_copy)
    assert rolled_back.returncode == 0
    assert scored_by() == {1}

    reviewed = intentcast("review", "--target", "session", cwd=trained_copy).stdout
    tags = client.get_model_version("intentcast-session", "2").tags
    assert all(
        words in reviewed
        for words in (
            "visit: new",
            "reviewer promoted version 2: Beats the rule",
            "went back to version 1: Too few leads",
        )
    )
    assert (tags["promoted_by"], tags["rolled_back_why"]) == ("reviewer", "Too few leads")
    assert "Calibration" in (trained_copy / "warehouse/cards/session-2.html").read_text()
    with pytest.raises(UserError, match="no earlier session champion"):
        rollback(site, Target.SESSION, "Once more")


def test_a_whole_session_cut_that_keeps_the_receipt_is_named_and_cannot_be_promoted(trained_copy, monkeypatch):
    monkeypatch.setenv("INTENTCAST_TRAINING__CUT", "whole_session")
    monkeypatch.setenv("INTENTCAST_TRAINING__EPOCHS", "1")
    site = load_site(trained_copy / "site.toml")
    with running(site, "train") as run:
        train(run, [Target.SESSION], "lightgbm")

    with pytest.raises(UserError, match=r'cannot be promoted. "saw=[^"]*" gives the outcome away'):
        promote(site, Target.SESSION, 3, "It scores so well", force=True)
    assert registry_of(run).champion(Target.SESSION).number == 2

    registry_of(run).store.client.set_registered_model_alias("intentcast-session", "champion", "3")
    with pytest.raises(UserError, match="failed the leak check"):
        serving(run, Target.SESSION, date.max)
    rollback(site, Target.SESSION, "It leaks")
    assert serving(run, Target.SESSION, date.max).number == 2


@pytest.mark.slow
def test_an_attribute_that_only_buying_sets_is_named_and_cannot_be_promoted(trained_copy, monkeypatch):
    events = pd.read_parquet(trained_copy / "warehouse/events").dropna(subset="user_id")
    bought = (events.event == "purchase").groupby(events.user_id).any()
    customers = pd.DataFrame({"status": bought.map({True: "customer", False: "lead"}), "valid_from": "2000-01-01"})
    customers.to_csv(trained_copy / "customers.csv")
    monkeypatch.setenv("INTENTCAST_CUSTOMERS__ATTRIBUTES", '["status"]')
    site = load_site(trained_copy / "site.toml")
    # The check needs 20 logged-in buyers, which this shop has only among its session examples.
    with running(site, "train") as run:
        train(run, [Target.SESSION], "lightgbm")

    with pytest.raises(UserError, match=r'cannot be promoted.*"status" gives the outcome away'):
        promote(site, Target.SESSION, None, "It scores so well", force=True)
    assert registry_of(run).champion(Target.SESSION).model == "rule"


def test_rollbacks_go_further_back_each_time_and_mistakes_are_named(trained_copy):
    site = load_site(trained_copy / "site.toml")
    registry = open_registry(site)
    registry.store.client.set_model_version_tag("intentcast-visitor", "2", "gate", "refused")
    promote(site, VISITOR, 1, "Back to the rule")
    for number, why, message in ((2, "Please", "--force"), (9, "Please", "no version 9"), (2, " ", "--why")):
        with pytest.raises(UserError, match=message):
            promote(site, VISITOR, number, why)
    promote(site, VISITOR, 2, "Please", force=True)

    champions = []
    for _ in range(3):
        rollback(site, VISITOR, "Undo")
        champions.append(registry.champion(VISITOR).number)

    assert champions == [1, 2, 1]
    assert registry.history(VISITOR)[3].why == "Against the gate: Please"


def test_the_rule_that_stood_in_on_an_old_night_is_not_what_promote_takes_for_the_newest(trained_copy):
    site = load_site(trained_copy / "site.toml")
    promote(site, VISITOR, 1, "Back to the rule")
    with running(site, "nightly") as run:
        stand_in = serving(run, VISITOR, date(2000, 1, 1))

    promote(site, VISITOR, None, "The newest")

    assert (stand_in.number, open_registry(site).champion(VISITOR).number) == (3, 2)

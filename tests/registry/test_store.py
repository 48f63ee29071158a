"""What can go wrong with MLflow. None of it needs Spark."""

import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from datetime import date
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from alembic import command
from mlflow import MlflowClient
from mlflow.store.artifact.http_artifact_repo import HttpArtifactRepository
from mlflow.store.db.utils import _get_alembic_config
from sqlalchemy import Engine, event

from intentcast.cli.render import render
from intentcast.config.load import load_site
from intentcast.config.tracking import Tracking
from intentcast.errors import UserError
from intentcast.models.bundle import Bundle, open_bundle
from intentcast.models.rule import Rule
from intentcast.packaging import package_folder
from intentcast.registry.access import open_registry, registry_of
from intentcast.registry.champions import register_rule, serving
from intentcast.registry.local_store import local_uri
from intentcast.registry.registry import CARD, COMPARISON, Registry
from intentcast.registry.store import Store, TrackedRun
from intentcast.schemas import Target
from intentcast.steps.review import promote, review, rollback
from tests.servers import free_port
from tests.shop import Shop, contents, opened

VISITOR, NAME = Target.VISITOR, "intentcast-visitor"


@pytest.fixture(scope="module")
def registered(tmp_path_factory):
    """A site whose version 1 is the rule, and whose champion, version 2, has a card."""
    shop = Shop(tmp_path_factory.mktemp("registered") / "shop")
    with shop.run() as run:
        register_rule(run, VISITOR, Rule(), date(2025, 3, 1))
        tags = {"model": "blend", "gate": "passed", "question": str(run.spec), "last_day": "2025-03-02"}
        files = {CARD: "<h1>A card</h1>", COMPARISON: '{"verdict": "It passed.", "header": ["Slice"], "rows": []}'}
        version = registry_of(run).register(VISITOR, Bundle.of(Rule()), TrackedRun("blend", tags, files=files), str)
        registry_of(run).promote(version, "test", "It passed.")
    return shop.folder


@pytest.fixture
def folder(registered, tmp_path):
    return shutil.copytree(registered, tmp_path / "shop")


@pytest.fixture
def site(folder):
    return load_site(folder / "site.toml")


def seconds_to_fail(uri, folder, message):
    began = time.monotonic()
    with pytest.raises(UserError, match=message):
        Registry(Store(Tracking(uri=uri), folder), "id").champion(VISITOR)
    return time.monotonic() - began


@contextmanager
def answering(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_a_server_that_refuses_gives_a_message_in_seconds(tmp_path):
    assert seconds_to_fail(f"http://127.0.0.1:{free_port()}", tmp_path, "(?s)refuses the connection.*running") < 20
    assert "MLFLOW_HTTP_REQUEST_TIMEOUT" not in os.environ


@pytest.mark.slow
def test_a_server_that_hangs_gives_a_message_within_a_minute(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert seconds_to_fail(f"http://127.0.0.1:{silent.getsockname()[1]}", tmp_path, "does not answer") < 50


@pytest.mark.slow
def test_a_server_that_asks_for_an_hours_wait_is_not_waited_for(tmp_path):
    class Busy(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(503)
            self.send_header("Retry-After", "3600")
            self.end_headers()

    with answering(Busy) as uri:
        assert seconds_to_fail(uri, tmp_path, "503") < 20


@pytest.mark.slow
def test_a_large_upload_may_take_longer_than_any_other_request(tmp_path):
    received, large = [], tmp_path / "member-0.keras"
    large.write_bytes(bytes(20_000_000))

    class Relaying(BaseHTTPRequestHandler):
        def do_PUT(self):
            received.append(len(self.rfile.read(int(self.headers["Content-Length"]))))
            time.sleep(15)
            self.send_response(200)
            self.end_headers()

    with answering(Relaying) as uri, Store(Tracking(uri=uri), tmp_path).errors_explained(large.stat().st_size):
        HttpArtifactRepository(f"{uri}/files").log_artifact(str(large))

    assert received == [20_000_000]


def test_a_reviewer_who_may_only_read_a_moved_warehouse_gets_the_figures_and_the_card(folder, tmp_path):
    warehouse, before = folder / "warehouse", contents(folder)
    # Root writes where it likes, unless it gives that up.
    as_a_reader = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] * (os.geteuid() == 0)
    if as_a_reader and not shutil.which("setpriv"):
        pytest.skip("Running as root, without setpriv")
    subprocess.run(["chmod", "-R", "a-w", warehouse], check=True)
    try:
        done = subprocess.run(
            [*as_a_reader, sys.executable, "-m", "intentcast", "review"],
            cwd=folder,
            env=os.environ | {"TMPDIR": str(tmp_path)},
            capture_output=True,
            text=True,
        )
    finally:
        subprocess.run(["chmod", "-R", "u+w", warehouse], check=True)

    (card,) = tmp_path.glob("intentcast-*/visitor-2.html")
    assert (done.returncode, done.stderr) == (0, "")
    assert all(words in done.stdout for words in ("Version 2. It passed.", str(card)))
    assert card.read_text() == "<h1>A card</h1>"
    assert contents(folder) == before


def test_a_deleted_experiment_is_restored_for_the_next_run(site):
    store = open_registry(site).store
    store.client.delete_experiment(store.client.get_experiment_by_name("intentcast").experiment_id)

    run = store.log(TrackedRun("monitor"))

    assert store.client.get_run(run.run_id).info.status == "FINISHED"


def test_a_version_whose_files_are_gone_is_not_taken_for_a_store_that_is_down(site, folder):
    registry = open_registry(site)
    shutil.rmtree(folder / "warehouse/models")

    with pytest.raises(UserError, match="may have been deleted"):
        registry.bundle(registry.champion(VISITOR))


def test_a_version_that_someone_else_registered_is_listed_never_serves_and_can_be_rolled_back(site, folder, capsys):
    registry = open_registry(site)
    registry.store.client.create_model_version(NAME, str(folder / "theirs"), tags={"auc": "high"})

    render(*review(site, [VISITOR]))
    assert "not registered by Intentcast" in capsys.readouterr().out
    with pytest.raises(UserError, match=r"Version 3 .* not registered by Intentcast"):
        promote(site, VISITOR, 3, "Theirs", force=True)

    registry.store.client.set_registered_model_alias(NAME, "champion", "3")
    review(site, [VISITOR])
    with opened(folder) as run:
        for use in (lambda: serving(run, VISITOR, date.max), lambda: register_rule(run, VISITOR, Rule(), None)):
            with pytest.raises(UserError, match=r"(?s)version 3 .* not registered by Intentcast.*rollback"):
                use()
        rollback(site, VISITOR, "Not ours")
        assert serving(run, VISITOR, date.max).number == 2
        assert serving(run, VISITOR, date(2025, 3, 1)).number == 1


def test_a_rollback_passes_over_a_version_that_was_deleted(site):
    registry = open_registry(site)
    promote(site, VISITOR, 1, "Back to the rule")
    registry.store.client.delete_model_version(NAME, "2")

    with pytest.raises(UserError, match="no earlier visitor champion"):
        rollback(site, VISITOR, "Undo")


def revision(database):
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute("select version_num from alembic_version").fetchone()[0]


def test_an_older_database_is_migrated_and_a_kill_on_the_way_leaves_it_whole(site, folder):
    database = folder / "warehouse/mlflow.db"
    current = revision(database)
    command.downgrade(_get_alembic_config(local_uri(database.parent)), "-2")
    older = database.read_bytes()

    def killed(connection, cursor, statement, *rest):
        if statement.startswith("UPDATE alembic_version"):
            raise KeyboardInterrupt

    event.listen(Engine, "before_cursor_execute", killed)
    try:
        with pytest.raises(KeyboardInterrupt):
            open_registry(site)
    finally:
        event.remove(Engine, "before_cursor_execute", killed)
    assert database.read_bytes() == older
    assert revision(database) != current

    registry = open_registry(site)

    assert revision(database) == current
    assert open_bundle(registry.bundle(registry.champion(VISITOR))) == Rule()


def test_a_newer_or_a_damaged_database_is_named(site, folder):
    database = folder / "warehouse/mlflow.db"
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("update alembic_version set version_num = 'ffffffffffff'")
    with pytest.raises(UserError, match="written by a newer MLflow"):
        open_registry(site)

    database.write_bytes(b"damaged" * 1000)
    with pytest.raises(UserError, match=r"Restore mlflow\.db from a backup"):
        open_registry(site)


def test_a_server_that_denies_access_to_a_model_that_is_not_there_yet_has_no_champion(tmp_path):
    class GrantingNothing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if "/search" in self.path else 403)
            self.end_headers()

    with answering(GrantingNothing) as uri:
        assert Registry(Store(Tracking(uri=uri), tmp_path), "id").champion(VISITOR) is None


@pytest.mark.slow
def test_models_may_be_registered_apart_from_the_runs(folder, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder}/runs.db")
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", f"sqlite:///{folder}/models.db")
    with opened(folder) as run:
        registry, version = registry_of(run), register_rule(run, VISITOR, Rule(), None)

    runs, models = (MlflowClient(*[f"sqlite:///{folder}/{name}.db"] * 2) for name in ("runs", "models"))
    assert (runs.search_registered_models(), [one.name for one in models.search_registered_models()]) == ([], [NAME])
    assert open_bundle(registry.bundle(version)) == Rule()
    assert [one.after for one in registry.history(VISITOR)] == [1]


@pytest.mark.slow
def test_a_version_that_is_registered_from_a_zip_carries_the_package(folder, tmp_path):
    package = package_folder()
    zipped = shutil.make_archive(str(tmp_path / "intentcast"), "zip", package.parent, package.name)
    code = """
import intentcast
from intentcast.config.load import load_site
from intentcast.models.bundle import Bundle
from intentcast.models.rule import Rule
from intentcast.packaging import package_folder
from intentcast.registry.access import open_registry
from intentcast.registry.store import TrackedRun

assert ".zip" in intentcast.__file__
print(open_registry(load_site("site.toml")).register("visitor", Bundle.of(Rule()), TrackedRun("rule"), str).run_id)
"""
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": zipped},
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stderr
    copy = folder / "warehouse/models" / done.stdout.strip() / "artifacts/model/code/intentcast"
    assert (copy / "tracking/pyfunc.py").read_text() == (package / "tracking/pyfunc.py").read_text()

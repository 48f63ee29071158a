"""The real MLflow client against a stand-in for Databricks on loopback. Databricks itself is not run."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from threading import Barrier

import mlflow
import pytest
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.presigned_url_artifact_repo import PresignedUrlArtifactRepository

from intentcast.config.load import load_site
from intentcast.config.recipe import Recipe
from intentcast.errors import UserError
from intentcast.models.bundle import Bundle, open_bundle
from intentcast.models.rule import Rule
from intentcast.registry.access import open_registry, registry_of
from intentcast.registry.champions import recipe_of, register_rule, serving
from intentcast.registry.registry import CARD, COMPARISON
from intentcast.registry.store import TrackedRun
from intentcast.schemas import Target
from intentcast.steps.review import promote, review, rollback
from tests.registry import databricks_server
from tests.servers import free_port
from tests.servers import serving as server
from tests.shop import Shop, intentcast

pytestmark = pytest.mark.slow

VISITOR = Target.VISITOR
LONG_RECIPE = Recipe(funnel_pages=tuple(f"/checkout/step {number}" for number in range(4000)))


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    port, log = free_port(), tmp_path_factory.mktemp("workspace") / "server.log"
    with server([sys.executable, databricks_server.__file__, port], log, "Listening", os.environ):
        yield f"http://127.0.0.1:{port}"


@pytest.fixture
def shop(workspace, tmp_path, monkeypatch):
    """A site on Databricks, with models of its own. Its settings do not name a registry."""
    for name in [name for name in os.environ if name.startswith("DATABRICKS_")]:
        monkeypatch.delenv(name)
    login = {"HOST": workspace, "TOKEN": databricks_server.TOKEN, "AUTH_TYPE": "pat", "CONFIG_FILE": os.devnull}
    for name, value in login.items():
        monkeypatch.setenv(f"DATABRICKS_{name}", value)
    shop = Shop(tmp_path / "shop")
    monkeypatch.chdir(shop.folder)
    shop.set(
        tracking={"uri": "databricks", "name": f"main.shop.Site{time.time_ns()}"},
        outcome={"pages": [f"/thank-you/{number}" for number in range(100)]},
    )
    with shop.run() as run:
        register_rule(run, VISITOR, Rule(), date(2025, 3, 1))
        register_challenger(run)
    return shop


def register_challenger(run):
    tags = {"model": "blend", "gate": "passed", "question": str(run.spec), "recipe": LONG_RECIPE.model_dump_json()}
    files = {CARD: "<h1>A card</h1>", COMPARISON: '{"verdict": "It passed.", "header": ["Slice"], "rows": []}'}
    logged = TrackedRun("blend", tags | {"last_day": "2025-03-02"}, files=files)
    return registry_of(run).register(VISITOR, Bundle.of(Rule()), logged, str)


def test_a_version_with_long_settings_is_registered_reviewed_promoted_served_and_rolled_back(shop, monkeypatch):
    site, why = load_site(shop.config), " It is ahead everywhere." * 40
    promote(site, VISITOR, 2, why, by="ann")

    with shop.run() as run:
        champion = serving(run, VISITOR, date.max)
        assert (champion.number, recipe_of(champion), champion.tags["question"]) == (2, LONG_RECIPE, str(run.spec))
        assert open_bundle(registry_of(run).bundle(champion)) == Rule()
        assert register_challenger(run).number == 3
    rollback(site, VISITOR, "Too few leads", by="bob")

    (found,) = review(site, [VISITOR])
    client = open_registry(site).store.client
    assert found.name == f"{site.tracking.name.lower()}_visitor"
    assert [(one.number, one.gate) for one in found.versions] == [(1, "exempt"), (2, "passed"), (3, "passed")]
    assert [(one.by, one.before, one.after, one.why) for one in found.decisions[1:]] == [
        ("ann", 1, 2, why.strip()),
        ("bob", 2, 1, "Too few leads"),
    ]
    assert (found.champion.number, found.card.read_text()) == (1, "<h1>A card</h1>")
    assert client.get_experiment_by_name(f"/Shared/{site.tracking.name}")
    assert client.get_model_version(found.name, "2").description.startswith("/ml/experiments/")
    assert not list(shop.folder.rglob("mlflow.db"))

    monkeypatch.setenv("MLFLOW_TRACKING_URI", "databricks")
    signature = mlflow.models.get_model_info(f"models:/{found.name}@champion").signature
    assert signature.outputs.input_names() == ["probability"]


def test_more_decisions_than_a_model_has_tags_are_all_kept_even_when_made_at_once(shop):
    site, together = load_site(shop.config), Barrier(4)
    versions = open_registry(site).versions(VISITOR)

    def decide(n):
        registry = open_registry(site)
        together.wait()
        registry.promote(versions[n % 2], f"reviewer {n:02}", "At once")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(decide, range(24)))

    history = open_registry(site).history(VISITOR)
    assert sorted(one.by for one in history[1:]) == [f"reviewer {n:02}" for n in range(24)]
    assert open_registry(site).champion(VISITOR).number == history[-1].after


def test_a_version_whose_upload_was_interrupted_is_never_listed(shop, monkeypatch):
    def interrupted(*arguments, **options):
        raise MlflowException("The connection was lost.")

    with shop.run() as run:
        with monkeypatch.context() as patch:
            patch.setattr(PresignedUrlArtifactRepository, "log_artifacts", interrupted)
            with pytest.raises(UserError, match="connection was lost"):
                register_challenger(run)
        register_challenger(run)

        assert [one.number for one in registry_of(run).versions(VISITOR)] == [1, 2, 4]


def test_a_missing_schema_a_wrong_token_and_a_workspace_that_is_down_are_named_within_a_minute(shop, monkeypatch):
    shop.set(tracking={"name": "main.missing.intentcast"})
    site = load_site(shop.config)
    with pytest.raises(UserError, match=r"(?s)'main\.missing' does not exist.*Create it"):
        open_registry(site).champion(VISITOR)

    monkeypatch.setenv("DATABRICKS_TOKEN", "an-expired-token")
    with pytest.raises(UserError, match=r"(?s)Invalid access token.*credentials") as raised:
        open_registry(site).champion(VISITOR)
    assert "an-expired-token" not in str(raised.value)

    monkeypatch.setenv("DATABRICKS_HOST", f"http://127.0.0.1:{free_port()}")
    began = time.monotonic()
    # The SDK goes on retrying in the background, so it gets a process of its own.
    done = intentcast("review")
    assert (done.returncode, "does not answer" in done.stderr) == (2, True), done.stderr
    assert time.monotonic() - began < 60

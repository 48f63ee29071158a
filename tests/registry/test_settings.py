"""Which registry and which names a site's settings lead to."""

import socket
import subprocess
import sys
import time

import pytest

from intentcast.config.load import load_site
from intentcast.config.tracking import Tracking, check_has_registry, experiment_name, model_name, registry_uri
from intentcast.errors import UserError
from intentcast.locations import as_path
from intentcast.registry.store import Store
from tests.shop import Shop


@pytest.mark.parametrize(
    ("settings", "variable", "registry"),
    [
        ({}, "", "local"),
        ({"uri": "local"}, "databricks-uc", "local"),
        ({"uri": "http://runs"}, "", "http://runs"),
        ({"uri": "http://runs"}, "http://models", "http://models"),
        ({"uri": "http://runs", "registry_uri": "http://own"}, "http://models", "http://own"),
        ({"uri": "databricks"}, "", "databricks-uc"),
        ({"uri": "databricks://shop"}, "", "databricks-uc://shop"),
    ],
)
def test_the_registry_is_the_setting_or_the_variable_or_goes_with_the_runs(settings, variable, registry, monkeypatch):
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", variable)

    assert registry_uri(Tracking(**settings)) == registry


@pytest.mark.parametrize(
    ("settings", "experiment", "model"),
    [
        ({}, "intentcast", "intentcast-quote-visitor"),
        ({"uri": "databricks", "name": "main.ml.shop"}, "/Shared/main.ml.shop", "main.ml.shop_quote_visitor"),
        ({"uri": "databricks", "name": "main.ml.shop", "experiment": "/ml/a"}, "/ml/a", "main.ml.shop_quote_visitor"),
    ],
)
def test_names_suit_the_registry(settings, experiment, model):
    assert experiment_name(Tracking(**settings)) == experiment
    assert model_name(Tracking(**settings), "quote", "visitor") == model


@pytest.mark.parametrize(
    ("path", "settings", "message"),
    [
        ("s3://shop/intentcast", {}, "(?s)A remote warehouse needs a tracking URI.*MLFLOW_TRACKING_URI"),
        ("warehouse", {"registry_uri": "http://models"}, 'both be "local", or neither'),
        ("warehouse", {"uri": "databricks"}, r'name = "CATALOG\.SCHEMA\.intentcast"'),
        ("warehouse", {"uri": "databricks", "registry_uri": "databricks"}, "(?s)no aliases.*databricks-uc"),
        ("warehouse", {"uri": "http://runs", "registry_uri": "uc:http://models"}, "no aliases"),
        ("warehouse", {"uri": "databricks", "name": "a.b.c", "experiment": "shop"}, '"/Shared/shop"'),
    ],
)
def test_settings_that_cannot_work_are_refused_before_anything_is_reached(path, settings, message, tmp_path):
    shop = Shop(tmp_path)
    shop.set(warehouse={"path": path}, tracking=settings)

    with pytest.raises(UserError, match=message):
        check_has_registry(load_site(shop.config))


def test_that_check_needs_no_mlflow():
    code = "import sys, intentcast.config.tracking; sys.exit('mlflow' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.fixture
def silent_store(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        login = {"ACCESS_KEY_ID": "id", "SECRET_ACCESS_KEY": "key", "DEFAULT_REGION": "us-east-1"}
        place = {"ENDPOINT_URL": f"http://127.0.0.1:{silent.getsockname()[1]}", "EC2_METADATA_DISABLED": "true"}
        for name, value in (login | place).items():
            monkeypatch.setenv(f"AWS_{name}", value)
        yield


def test_a_remote_warehouse_needs_a_database_or_a_server_and_holds_a_databases_files(silent_store, tmp_path):
    root = as_path("s3a://shop/intentcast")
    with pytest.raises(UserError, match="needs a tracking URI"):
        Store(Tracking(), root)

    store = Store(Tracking(uri=f"sqlite:///{tmp_path}/runs.db"), root)

    assert store.client.get_experiment(store.experiment_id()).artifact_location == "s3://shop/intentcast/models"


@pytest.mark.slow
def test_a_silent_store_of_a_databases_files_is_named_within_a_minute(silent_store, tmp_path):
    # The store's driver goes on retrying in the background, so it gets a process of its own.
    code = """
from intentcast.config.tracking import Tracking
from intentcast.locations import as_path
from intentcast.registry.store import Store, TrackedRun

Store(Tracking(uri="sqlite:///runs.db"), as_path("s3://shop/intentcast")).log(TrackedRun("study", files={"a": "A"}))
"""
    began = time.monotonic()

    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)

    assert "UserError: The store at s3://shop/intentcast/models does not answer" in done.stderr
    assert time.monotonic() - began < 60

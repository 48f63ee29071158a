import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from intentcast.cluster import start_spark
from intentcast.config.site import SparkSettings
from intentcast.steps.first_run import first_run
from tests.object_store import object_store
from tests.shop import FEW_ROWS, MANY_ROWS, QUICK_SPARK, Shop, intentcast, opened
from tests.small_shop import write_small_shop

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

LARGE_DATA = {"demo", "real_logs"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if (LARGE_DATA | {"s3"}) & set(item.fixturenames):
            item.add_marker("slow")


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_users_own_site():
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI") or (
                name.startswith("INTENTCAST_") and "__" in name
            ):
                patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def spark():
    # This JVM lives long enough for its optimising compiler to pay.
    options = "-XX:+UseParallelGC -Xms3g -XX:MetaspaceSize=1g -XX:ReservedCodeCacheSize=512m"
    java = {"spark.driver.extraJavaOptions": options}
    return start_spark(SparkSettings(master="local[2]", memory="4g", properties=QUICK_SPARK | FEW_ROWS | java))


@pytest.fixture(autouse=True)
def _spark_suited_to_the_data(request):
    if "spark" in request.fixturenames:
        for name, value in (MANY_ROWS if LARGE_DATA & set(request.fixturenames) else FEW_ROWS).items():
            request.getfixturevalue("spark").conf.set(name, value)


@pytest.fixture(scope="session")
def real_logs():
    if "INTENTCAST_REAL_LOGS" not in os.environ:
        pytest.skip("INTENTCAST_REAL_LOGS is not set")
    return Path(os.environ["INTENTCAST_REAL_LOGS"])


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with object_store(tmp_path_factory.mktemp("s3")) as store:
        yield store


@pytest.fixture
def bucket(s3, monkeypatch):
    """The URI of an empty bucket. This process, and those that it starts, can reach it."""
    for name, value in s3.environment.items():
        monkeypatch.setenv(name, value)
    return s3.new_bucket()


@pytest.fixture
def shop(spark, tmp_path):
    return Shop(tmp_path / "a shop [1]")


@pytest.fixture(scope="session")
def trained(spark, tmp_path_factory):
    """The folder of a small generated shop that has been through `run`, with real networks. Tests only read it."""
    folder = write_small_shop(spark, tmp_path_factory.mktemp("trained") / "shop")
    with opened(folder) as run:
        first_run(run)
    return folder


@pytest.fixture
def trained_copy(trained, tmp_path):
    """A trained shop that a test may change."""
    return shutil.copytree(trained, tmp_path / "copied shop")


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The folder and the output of `intentcast demo`, run once as a user would. Tests only read it."""
    folder = tmp_path_factory.mktemp("demo")
    elsewhere = {
        "INTENTCAST_WAREHOUSE__PATH": str(folder / "real"),
        "MLFLOW_TRACKING_URI": f"sqlite:///{folder}/real.db",
    }
    done = intentcast("demo", cwd=folder, env=os.environ | elsewhere)
    assert done.returncode == 0, done.stdout + done.stderr
    return folder / "demo", done


@pytest.fixture
def demo_copy(spark, demo, tmp_path):
    """A demo that a test may change."""
    return shutil.copytree(demo[0], tmp_path / "copied demo")

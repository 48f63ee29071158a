"""Each way in which an object store cannot be used ends the command within a minute, and loses nothing."""

import os
import subprocess
import sys
import time

import pytest

from intentcast.errors import UserError
from intentcast.locations import as_path, files_below, spark_uri, uri_of
from intentcast.storage.warehouse import Warehouse
from tests.object_store import KEY, SECRET
from tests.servers import free_port
from tests.shop import intentcast, read_delta


@pytest.fixture
def remote(shop, s3, bucket, tmp_path):
    """A shop with one day of logs on the disk, and its warehouse in a bucket."""
    shop.deliver("03-01", ann=["10:00", "10:05,purchase"])
    shop.set(warehouse={"path": f"{bucket}/warehouse"}, tracking={"uri": f"sqlite:///{tmp_path}/mlflow.db"})
    shop.set(spark={"properties": shop.settings["spark"]["properties"] | s3.spark_properties})
    return shop


def stop_of(shop, command="sessionize", **environment):
    began = time.monotonic()
    done = intentcast(command, "-c", shop.config, env=os.environ | environment)
    assert (done.returncode, time.monotonic() - began < 60) == (2, True), done.stdout + done.stderr
    assert not any(text in done.stdout + done.stderr for text in ("Traceback", KEY, SECRET, "mistyped"))
    return done.stderr


def test_a_store_that_cannot_be_used_is_named_with_the_cause(remote, s3, bucket):
    assert "refuses the credentials of Intentcast" in stop_of(remote, AWS_SECRET_ACCESS_KEY="mistyped")
    assert "refuses the credentials of Intentcast" in stop_of(remote, "status", AWS_ACCESS_KEY_ID="mistyped")
    assert "does not answer" in stop_of(remote, AWS_ENDPOINT_URL=f"http://127.0.0.1:{free_port()}")
    for table in ("WAREHOUSE", "LOGS"):
        absent = {f"INTENTCAST_{table}__PATH": "s3://absent/shop"}
        assert "The bucket of s3://absent/shop does not exist" in stop_of(remote, **absent)
    assert "needs a tracking URI" in stop_of(remote, "nightly", INTENTCAST_TRACKING__URI="local")

    properties = remote.settings["spark"]["properties"]
    remote.set(
        spark={"properties": properties | {"spark.driver.extraClassPath": "", "spark.executor.extraClassPath": ""}}
    )
    assert f"Spark has no connector for {bucket}/warehouse" in stop_of(remote)
    remote.set(spark={"properties": properties | {"spark.hadoop.fs.s3a.secret.key": "mistyped"}})
    assert "refuses the credentials of Spark" in stop_of(remote)

    assert files_below(as_path(bucket)) == {}
    assert "absent" not in s3.files.ls("")


def test_a_store_that_stops_in_the_middle_of_a_run_ends_it_and_the_next_run_finishes(remote, s3, bucket):
    assert intentcast("sessionize", "-c", remote.config).returncode == 0
    remote.deliver("03-02", bob=["10:00"])
    command = [sys.executable, "-m", "intentcast", "sessionize", "-c", remote.config]

    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as running:
        while not any("part-" in name for name in s3.files.find(f"{bucket}/warehouse/_staging")):
            assert running.poll() is None
            time.sleep(0.1)
        with s3.frozen():
            _, said = running.communicate(timeout=60)

    assert (running.returncode, f"{bucket}/warehouse does not answer" in said) == (2, True), said
    assert [row["visitor_id"] for row in read_delta(f"{bucket}/warehouse", "sessions")] == ["ann"]
    assert intentcast("sessionize", "-c", remote.config).returncode == 0
    assert sorted(row["visitor_id"] for row in read_delta(f"{bucket}/warehouse", "sessions")) == ["ann", "bob"]
    assert files_below(as_path(f"{bucket}/warehouse/_staging")) == {}


@pytest.mark.parametrize(
    ("uri", "extra", "driver"), [("gs://shop/w", "gcs", "gcsfs"), ("abfss://shop/w", "azure", "adlfs")]
)
def test_a_missing_driver_names_its_extra(uri, extra, driver, monkeypatch):
    monkeypatch.setitem(sys.modules, driver, None)

    with pytest.raises(UserError, match=f"--extra {extra}"):
        Warehouse(uri)


def test_spark_and_deltalake_get_a_paths_whole_address():
    from upath import UPath

    assert uri_of(UPath("hdfs://names:8020/shop") / "events") == "hdfs://names:8020/shop/events"
    assert (
        uri_of(UPath("abfss://box/shop", account_name="acme") / "a") == "abfss://box@acme.dfs.core.windows.net/shop/a"
    )
    assert spark_uri(as_path("s3://shop") / "events") == "s3a://shop/events"

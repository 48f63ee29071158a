"""Starts Spark, or joins the session that spark-submit or a notebook already has."""

import os
import shutil
import socket
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial
from importlib.util import find_spec
from threading import Lock
from urllib.parse import urlsplit
from weakref import WeakSet

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from pyspark.sql.utils import is_remote

from intentcast.config.site import SparkSettings
from intentcast.errors import UserError
from intentcast.packaging import package_zip

# Results depend on these two, which even serverless platforms let a job set. Days are worked out from UTC.
_REQUIRED = {"spark.sql.session.timeZone": "UTC", "spark.sql.legacy.timeParserPolicy": "CORRECTED"}
# These are set on any session that allows it.
_PREFERRED = {
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    # Only the JVM's own lower-casing has a short cut for ASCII.
    "spark.sql.icu.caseMappings.enabled": "false",
    # The JVM compiles no method longer than this, and a wide row would run several times slower.
    "spark.sql.codegen.hugeMethodLimit": "8000",
    # With any lower limit, Spark measures an Arrow batch after every row, which takes longer than filling it.
    # A batch still has at most 10,000 rows.
    "spark.sql.execution.arrow.maxBytesPerBatch": str(2**31 - 1),
}

_ON_ONE_MACHINE = {
    "spark.ui.enabled": "false",
    # Even without its pages, Spark keeps the plans of a thousand queries, which a long backfill reaches.
    "spark.sql.ui.retainedExecutions": "20",
    "spark.ui.retainedJobs": "100",
    "spark.ui.retainedStages": "100",
    # On a small day, building and compiling the queries is most of the work.
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    "spark.sql.codegen.cache.maxEntries": "2000",
    "spark.sql.constraintPropagation.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.sql.shuffle.partitions": "32",
    "spark.sql.sources.parallelPartitionDiscovery.threshold": "100000",
    "spark.driver.extraJavaOptions": "-XX:+UseParallelGC",
}
# The JVM's optimising compiler takes more CPU than a short command's own work, and would be done too late to help it.
_FOR_A_SHORT_LIFE = {
    "spark.driver.extraJavaOptions": "-XX:+UseParallelGC -XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=512m "
    "-XX:MetaspaceSize=400m -XX:InitialRAMPercentage=5",
}
_HAVE_THE_CODE: WeakSet[SparkSession] = WeakSet()


class LazySpark:
    """One command's session, which is started when it is first needed, or else early in the background."""

    def __init__(self, settings: SparkSettings, hive: bool = False, given: SparkSession | None = None) -> None:
        self._start = partial(start_spark, settings, hive, given)
        self._is_running = bool(given or SparkSession.getActiveSession())
        self._session, self._lock = cache(self._start), Lock()

    def get(self) -> SparkSession:
        with self._lock:
            return self._session()

    def start_early(self, short_lived: bool) -> None:
        """Start the JVM while the caller imports its libraries. With `short_lived`, tune it for a minute's work."""
        if not self._is_running and not self._session.cache_info().currsize:
            pool = ThreadPoolExecutor(1)
            self._session = cache(pool.submit(self._start, short_lived).result)
            pool.shutdown(wait=False)


def start_spark(
    settings: SparkSettings, hive: bool = False, given: SparkSession | None = None, short_lived: bool = False
) -> SparkSession:
    """Return the given session, or the active one, or else a new one. Its executors get this package's code."""
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    spark = given or SparkSession.getActiveSession() or _new_session(settings, hive, short_lived)
    for key, value in (_PREFERRED | settings.properties | _REQUIRED).items():
        with suppress(PySparkException):
            if key in _REQUIRED or spark.conf.isModifiable(key):
                spark.conf.set(key, value)
    for key, value in _REQUIRED.items():
        if (found := str(spark.conf.get(key))).upper().removeprefix("ETC/") != value:
            raise UserError(
                f"This Spark session keeps {key} at {found}.\nSet it to {value} for the cluster or the job."
            )
    if spark not in _HAVE_THE_CODE and not runs_in_this_process(spark):
        spark.addArtifact(package_zip(), pyfile=True)
        _HAVE_THE_CODE.add(spark)
    return spark


def runs_in_this_process(spark: SparkSession) -> bool:
    """Return whether Spark is in local mode, where the executors see the driver's files."""
    return not is_remote() and (spark.conf.get("spark.master") or "").startswith("local")


def any_spark(settings: SparkSettings, given: SparkSession | None = None) -> SparkSession:
    """Return the given or the active session with its settings untouched, or else a new one."""
    return given or SparkSession.getActiveSession() or start_spark(settings)


@contextmanager
def settings_restored(settings: SparkSettings, given: SparkSession | None = None) -> Iterator[None]:
    """A notebook gets its session back as it was, with its own time zone."""
    spark = given or SparkSession.getActiveSession()
    before = {}
    for key in _PREFERRED | settings.properties | _REQUIRED:
        with suppress(PySparkException):
            if spark and spark.conf.isModifiable(key):
                before[key] = spark.conf.get(key)
    try:
        yield
    finally:
        for key, value in before.items():
            assert spark
            with suppress(PySparkException):
                spark.conf.unset(key) if value is None else spark.conf.set(key, value)


def _new_session(settings: SparkSettings, hive: bool, short_lived: bool) -> SparkSession:
    if remote := settings.master if settings.master.startswith("sc://") else os.environ.get("SPARK_REMOTE"):
        return _connected(remote)
    properties: dict[str, str | bool] = {"spark.sql.catalogImplementation": "hive"} if hive else {}
    submitted = "PYSPARK_GATEWAY_PORT" in os.environ
    if not submitted:
        if not shutil.which("java") and "JAVA_HOME" not in os.environ:
            raise UserError("Spark needs Java, and none was found. Install Java 17, or set JAVA_HOME.")
        properties |= {"spark.master": settings.master, "spark.driver.memory": settings.memory}
        if settings.master.startswith("local"):
            properties |= {**_ON_ONE_MACHINE, **(_FOR_A_SHORT_LIFE if short_lived else {})}
    builder = SparkSession.builder.appName("intentcast").config(map={**properties, **settings.properties})
    try:
        return builder.getOrCreate()
    except (PySparkException, Py4JError) as error:
        raise UserError(
            f"Spark did not start: {_cause(error)}\nIt needs Java 17 or 21. Check JAVA_HOME and [spark]."
        ) from error


def _connected(remote: str) -> SparkSession:
    # Without these, PySpark may end the program as if all had gone well.
    if not all(map(find_spec, ("grpc", "grpc_status", "zstandard"))):
        raise UserError("Spark Connect needs more packages.\nInstall them with `uv sync --extra connect`.")
    server = urlsplit(remote)
    try:
        # The client would go on trying for ten minutes.
        socket.create_connection((server.hostname, server.port or 15002), timeout=20).close()
    except (OSError, ValueError) as error:
        raise UserError(
            f"No Spark Connect server answers at {server.netloc}: {_cause(error)}.\n"
            "Start it, or check SPARK_REMOTE and master under [spark]."
        ) from error
    return SparkSession.builder.remote(remote).getOrCreate()


def _cause(error: Exception) -> str:
    return " ".join(str(error).splitlines()[:2])[:300]

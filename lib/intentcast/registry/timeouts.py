"""Timeouts for an MLflow server. The client's own defaults wait for up to 20 minutes without a message."""

import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager

from mlflow import MlflowClient
from sqlalchemy import create_engine, make_url

from intentcast.errors import UserError
from intentcast.locations import in_time

# Three tries and the pauses between them take 42 seconds at most.
_SILENT_SECONDS, _RETRIES = 12, 2
# A server that passes a file on to an object store answers only when it has done so.
_SLOWEST_BYTES_A_SECOND = 1_000_000
_DATABASES = ("postgresql", "mysql", "mssql")


def short_timeouts(largest_file: int = 0) -> AbstractContextManager[None]:
    """Limit MLflow's requests through its environment variables, except those that the user has set.

    MLflow reads them for each request. The timeout is on inactivity, so a transfer may take any time while bytes flow.
    """
    limits = {
        "MLFLOW_HTTP_REQUEST_TIMEOUT": _SILENT_SECONDS + largest_file // _SLOWEST_BYTES_A_SECOND,
        "MLFLOW_HTTP_REQUEST_MAX_RETRIES": _RETRIES,
        "MLFLOW_HTTP_RESPECT_RETRY_AFTER_HEADER": "false",
        "MLFLOW_DATABRICKS_ENDPOINT_HTTP_RETRY_TIMEOUT": _SILENT_SECONDS * (_RETRIES + 1),
    }
    return default_variables(limits)


@contextmanager
def default_variables(defaults: Mapping[str, object]) -> Iterator[None]:
    """Set those of these environment variables that are unset, for the code inside."""
    ours = {name: str(value) for name, value in defaults.items() if name not in os.environ}
    os.environ.update(ours)
    try:
        yield
    finally:
        for name in ours:
            os.environ.pop(name, None)


def try_database(uri: str) -> None:
    """Connect once if `uri` names a database server. MLflow would retry one that is down for two minutes."""
    if not uri.startswith(_DATABASES):
        return
    takes_timeout = make_url(uri).get_driver_name() in ("psycopg", "psycopg2", "pymysql", "mysqldb")
    engine = create_engine(uri, connect_args={"connect_timeout": _SILENT_SECONDS} if takes_timeout else {})
    try:
        engine.connect().close()
    finally:
        engine.dispose()


def try_databricks(client: MlflowClient, experiment: str) -> None:
    """Make one request. Databricks' SDK would retry a workspace that is down for five minutes, whatever is set."""
    try:
        in_time("databricks://", lambda: client.get_experiment_by_name(experiment))
    except UserError as error:
        raise TimeoutError("The request timed out") from error

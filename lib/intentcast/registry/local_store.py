"""The MLflow database inside a warehouse, which must survive killed processes, moves and upgrades of MLflow."""

import os
import shutil
import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path

from alembic.script import ScriptDirectory
from filelock import FileLock
from mlflow.store.db.utils import _get_alembic_config, _initialize_tables, _upgrade_db
from sqlalchemy import URL, create_engine

from intentcast.errors import UserError

DATABASE = "mlflow.db"
ARTIFACTS = "models"

_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def local_uri(folder: Path) -> str:
    """Return the SQLAlchemy URI of the database in `folder`."""
    return URL.create("sqlite", database=str(folder / DATABASE)).render_as_string()


def open_local_store(folder: Path, artifacts: Path) -> None:
    """Create or migrate the database in `folder`, and point it at `artifacts`. It writes only if it must."""
    path = folder / DATABASE
    if not _is_current(path):
        # `review` and `promote` do not hold the warehouse's lease, so two commands may get here at once.
        with FileLock(folder / f".{DATABASE}.lock"):
            if not _is_current(path):
                _replace_with_current(path)
    _point_at(path, artifacts.as_uri())


def copy_database(source: Path, target: Path) -> None:
    """Make a consistent copy of a SQLite database, even while another process writes to it."""
    with closing(sqlite3.connect(source)) as original, closing(sqlite3.connect(target)) as copy:
        original.backup(copy)


@cache
def _revisions() -> list[str]:
    """Return the schema revisions that the installed MLflow knows, newest first."""
    return [script.revision for script in ScriptDirectory.from_config(_get_alembic_config("")).walk_revisions()]


def _is_current(path: Path) -> bool:
    if not path.exists():
        return False
    with closing(sqlite3.connect(path)) as database:
        revision = database.execute("select max(version_num) from alembic_version").fetchone()[0]
    if revision not in _revisions():
        raise UserError(f"{path} was written by a newer MLflow than the one installed here.\nUpgrade MLflow.")
    return revision == _revisions()[0]


def _replace_with_current(path: Path) -> None:
    """Create or migrate the database in a temporary copy, because MLflow cannot resume an interrupted migration."""
    draft = path.with_name(f".{DATABASE}.draft")
    for left_over in path.parent.glob(f"{draft.name}*"):
        left_over.unlink()
    engine = create_engine(URL.create("sqlite", database=str(draft)))
    try:
        if path.exists():
            copy_database(path, draft)
            _upgrade_db(engine)
            shutil.copymode(path, draft)
        else:
            _initialize_tables(engine)
    finally:
        engine.dispose()
    os.replace(draft, path)


def _point_at(path: Path, here: str) -> None:
    with closing(sqlite3.connect(path)) as database, database:
        places = database.execute("select artifact_location from experiments").fetchall()
        for (before,) in places:
            if before != here and before.startswith("file:") and before.endswith(f"/{ARTIFACTS}"):
                for table, column in _PATH_COLUMNS:
                    database.execute(
                        f"update {table} set {column} = :here || substr({column}, length(:before) + 1) "
                        f"where substr({column}, 1, length(:before)) = :before",
                        {"here": here, "before": before},
                    )

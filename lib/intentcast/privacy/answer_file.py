"""Writes the answer to an access request, as a page with its JSON inside or as the JSON alone."""

import json
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from uuid import uuid4

from intentcast.errors import UserError
from intentcast.locations import AnyPath, is_remote
from intentcast.reporting.page import TEMPLATES

_OWNER_ONLY = 0o600


def answer_path(output: Path | str | None, warehouse: AnyPath) -> Path:
    """Return the file that `output` names, or a new name in that folder. Raise if the answer must not go there."""
    if is_remote(output or ""):
        raise UserError("The file can be kept from other readers only on this machine.\nGive a local path as --output.")
    path = Path(output or ".").expanduser().absolute()
    if path.is_dir():
        path /= f"access-request-{datetime.now(UTC):%Y%m%d-%H%M%S}-{uuid4().hex[:6]}.html"
    if isinstance(warehouse, Path) and path.resolve().is_relative_to(warehouse.resolve()):
        raise UserError(
            f"{path.parent} is in the warehouse, where `forget` would miss the file.\nGive another --output."
        )
    if os.path.lexists(path):
        raise UserError(f"{path} exists, and is left as it is.\nDelete it, or give another --output.")
    if path.suffix.lower() not in (".html", ".htm", ".json"):
        raise UserError(f"{path} is no folder, and does not end in .html or .json.\nGive another --output.")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise UserError(f"{path.parent} is not a folder that can be written to.\nCreate it, or give another --output.")
    return path


def write_answer(path: Path, answer: dict[str, Any]) -> None:
    """Create the file, which only its owner can read. An existing file is never replaced."""
    if path.suffix.lower() == ".json":
        content = json.dumps(answer, indent=1, ensure_ascii=False).encode()
    else:
        content = TEMPLATES.get_template("access.html").render(answer=answer).encode()
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, _OWNER_ONLY)
    except OSError as error:
        raise UserError(f"Cannot create {path}: {error.strerror}.\nGive another --output.") from error
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
    except OSError as error:
        path.unlink()
        raise UserError(f"Cannot write {path}: {error.strerror}.\nGive another --output.") from error

"""This package's own files, for executors and for registered models. It may have been imported from a zip."""

import atexit
import shutil
import zipfile
from functools import cache
from importlib.resources import files
from pathlib import Path
from tempfile import mkdtemp


@cache
def package_folder() -> Path:
    """Return a folder named `intentcast` with the package's files. A zip from `--py-files` is unpacked for it."""
    package = files(__package__)
    if not isinstance(package, zipfile.Path):
        return Path(str(package))
    folder = _temporary_folder()
    package.root.extractall(folder, [name for name in package.root.namelist() if name.startswith(package.at)])
    return folder / package.at


@cache
def package_zip() -> str:
    """Return the path of a zip of the package, which lasts as long as this process."""
    # Spark refuses a second file of the same name, and the user's own is likely to be intentcast.zip.
    name, package = _temporary_folder() / "intentcast-of-the-driver", package_folder()
    return shutil.make_archive(str(name), "zip", package.parent, package.name)


def _temporary_folder() -> Path:
    folder = mkdtemp(prefix="intentcast-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)

"""Copies the source of the user's modules, so that a model can carry it to machines that do not have them."""

import ast
import re
import sys
from collections.abc import Iterator, Mapping
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import decode_source, find_spec, resolve_name
from pathlib import Path

from intentcast.config.recipe import UserCode
from intentcast.errors import UserError

_REFERENCE = re.compile(r"\w+(\.\w+)*:\w+(\.\w+)*")
_COMPILED = (*EXTENSION_SUFFIXES, ".dll", ".dylib")
_FOLDERS_OF_LIBRARIES = {"site-packages", "dist-packages"}


def snapshot(references: Mapping[str, str], folder: Path) -> UserCode:
    """Return the source of the named modules, and of the user's other modules that they import. Nothing is run.

    `references` maps the name of a setting to its `module:attribute`. A module is looked for in `folder` first,
    and then among the installed ones.
    """
    sources: dict[str, str] = {}
    imported: set[str] = set()
    for setting, reference in references.items():
        if not _REFERENCE.fullmatch(reference):
            raise UserError(f'{setting} = "{reference}" is not of the form "module:name".\nLeave out any ".py" or "/".')
        module = reference.partition(":")[0]
        imported.add(_package_of(module))
        root = folder if _file_of(module, folder) else _installed_root(module, folder, f'{setting} = "{reference}"')
        if root:
            imported |= _copy_with_imports(module, root, folder, sources)
    stored = {path.partition("/")[0].removesuffix(".py") for path in sources}
    libraries = imported - stored - sys.stdlib_module_names - {"intentcast"}
    return UserCode(sources=dict(sorted(sources.items())), libraries=sorted(libraries))


def _installed_root(module: str, folder: Path, setting: str) -> Path | None:
    """Return the folder that `module` is imported from, or None for a library, which cannot be copied as source."""
    package = _package_of(module)
    if package in sys.stdlib_module_names:
        return None
    if spec := find_spec(package):
        for location in map(Path, spec.submodule_search_locations or [spec.origin or ""]):
            if any(path.name.endswith(_COMPILED) for path in (location, *location.rglob("*"))):
                return None
            if _file_of(module, location.parent):
                return location.parent
    raise UserError(
        f'{setting} does not work: there is no module "{module}".\n'
        f"Put {module.replace('.', '/')}.py in {folder}, or install the package that has it."
    )


def _copy_with_imports(module: str, root: Path, folder: Path, sources: dict[str, str]) -> set[str]:
    """Add `module` and the user's modules that it imports to `sources`. Return all packages that they import."""
    is_installed = root.name in _FOLDERS_OF_LIBRARIES
    pending, packages = list(_with_parents(module)), set()
    while pending:
        name = pending.pop()
        packages.add(_package_of(name))
        # The neighbours of an installed package are libraries, and those of any other module are the user's own.
        places = [folder] if is_installed and _package_of(name) != _package_of(module) else [folder, root]
        for place in places if _package_of(name) != "intentcast" else ():
            if (path := _file_of(name, place)) and path not in sources:
                sources[path], imports = _read(place, path)
                pending += [parent for one in imports for parent in _with_parents(one)]
    return packages


def _read(root: Path, path: str) -> tuple[str, list[str]]:
    """Return a file's source, and the absolute name of everything that it imports."""
    package, imports = ".".join(path.split("/")[:-1]), []
    try:
        source = decode_source((root / path).read_bytes())
        for node in ast.walk(ast.parse(source, path)):
            if isinstance(node, ast.Import):
                imports += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), package)
                imports += [f"{base}.{alias.name}" for alias in node.names]
    except (OSError, SyntaxError, ValueError, ImportError) as error:
        raise UserError(f"Cannot read {root / path} as Python: {error}.\nCorrect the file.") from error
    return source, imports


def _file_of(module: str, root: Path) -> str | None:
    stem = module.replace(".", "/")
    return next((path for path in (f"{stem}/__init__.py", f"{stem}.py") if (root / path).is_file()), None)


def _package_of(module: str) -> str:
    return module.partition(".")[0]


def _with_parents(module: str) -> Iterator[str]:
    parts = module.split(".")
    return (".".join(parts[:count]) for count in range(1, len(parts) + 1))

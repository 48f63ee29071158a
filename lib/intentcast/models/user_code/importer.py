"""Imports the user's modules from the copy that a model carries, and never from the disk.

Each copy is a package named after its digest. So two versions of one module can be open in the same process, as
they are when a challenger is compared with the champion.
"""

import builtins
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from operator import attrgetter
from types import ModuleType
from typing import Any

from intentcast.config.recipe import UserCode
from intentcast.errors import UserError, suggestion

_PREFIX = "intentcast_user_"


class _Importer(MetaPathFinder, Loader):
    def __init__(self, code: UserCode) -> None:
        self.package, self._sources = f"{_PREFIX}{code.digest}", code.sources

    def _has_folder(self, stem: str) -> bool:
        return any(path.startswith(f"{stem}/") for path in self._sources)

    def _has_module(self, name: str) -> bool:
        stem = name.replace(".", "/")
        return f"{stem}.py" in self._sources or self._has_folder(stem)

    def find_spec(self, fullname: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, _, name = fullname.partition(".")
        if package != self.package or (name and not self._has_module(name)):
            return None
        return ModuleSpec(fullname, self, is_package=not name or self._has_folder(name.replace(".", "/")))

    def exec_module(self, module: ModuleType) -> None:
        stem = module.__name__.partition(".")[2].replace(".", "/")
        path = next((path for path in (f"{stem}/__init__.py", f"{stem}.py") if path in self._sources), None)
        if path:
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": self.import_statement}
            exec(compile(self._sources[path], path, "exec", dont_inherit=True), vars(module))

    def import_statement(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Sequence[str] = (), level: int = 0
    ) -> ModuleType:
        """Act as `__import__`, except that a stored module takes the place of any other of its name."""
        top = name.partition(".")[0]
        if level or not self._has_module(top):
            return builtins.__import__(name, globals, locals, fromlist, level)
        module = builtins.__import__(f"{self.package}.{name}", fromlist=fromlist)
        return module if fromlist else sys.modules[f"{self.package}.{top}"]


def install(code: UserCode) -> _Importer:
    """Make the stored modules importable under their private package, which is where pickle looks for them."""
    importer = _Importer(code)
    if not any(isinstance(one, _Importer) and one.package == importer.package for one in sys.meta_path):
        sys.meta_path.insert(0, importer)
    return importer


def load(reference: str, code: UserCode) -> Any:
    """Return the class or function that `module:attribute` names, from `code` or else from a library."""
    name, _, attribute = reference.partition(":")
    with user_errors(f'Importing "{name}"'):
        module = install(code).import_statement(name, fromlist=["__name__"])
    try:
        found = attrgetter(attribute)(module)
    except AttributeError as error:
        public = [key for key in dir(module) if not key.startswith("_")]
        raise UserError(f'The module "{name}" has no "{attribute}".\n{suggestion(attribute, public)}') from error
    if not callable(found):
        raise UserError(f'"{reference}" is a {type(found).__name__} object.\nName a function or a class.')
    return found


@contextmanager
def user_errors(action: str, fix: str = "Correct the code, or install what it needs.") -> Iterator[None]:
    """Turn an exception into a `UserError` that names `action`, and the last line of the user's code that ran."""
    try:
        yield
    except Exception as error:
        lines = [
            f" at line {number} of {frame.f_code.co_filename}"
            for frame, number in traceback.walk_tb(error.__traceback__)
            if frame.f_globals.get("__name__", "").startswith(_PREFIX)
        ]
        if isinstance(error, NameError) and error.name == "__file__":
            fix = "Only Python source is stored with a model. Put the data in the module, or in a library."
        cause = f"{type(error).__name__}: {str(error)[:500]}"
        raise UserError(f"{action} failed{lines[-1] if lines else ''} with {cause}\n{fix}") from error

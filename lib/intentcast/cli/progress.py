"""Shows a command's progress and results in the terminal."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from intentcast.cli.console import exit_at_once, redirected, working
from intentcast.errors import UserError
from intentcast.progress import Progress


class TerminalProgress(Progress):
    def stage(self, title: str) -> AbstractContextManager[Callable[[str], None]]:  # type: ignore[override]
        return working(title)

    def result(self, result: object) -> None:
        # Rendering imports the packages that the results come from, which `--help` has no need of.
        from intentcast.cli.render import render

        render(result)

    def abort(self, error: UserError) -> None:
        exit_at_once(str(error))

    @contextmanager
    def library_output(self, log_file: Path) -> Iterator[None]:
        with redirected(log_file):
            try:
                yield
            except Exception as error:
                error.add_note(f"The libraries' own messages are in {log_file}")
                raise

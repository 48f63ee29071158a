"""Writes to the terminal. No text is read as markup, since names from the logs pass through here."""

import logging
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_screen = Console(soft_wrap=True, width=None if sys.stdout.isatty() else 120)
_standard_error = [2]
"""The last is the descriptor by which the caller's standard error can be reached."""
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Escape codes in a log must not reach the terminal."""
    return _CONTROL.sub("?", text)


def say(text: str = "", style: str = "") -> None:
    _screen.print(Text(printable(text), style))


def show_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    table = Table(*header, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    _screen.print(table, soft_wrap=False)


class _ScreenHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        is_warning = record.levelno >= logging.WARNING
        say(f"  {'Warning: ' * is_warning}{record.getMessage()}", "yellow" * is_warning)


@contextmanager
def messages_on_screen() -> Iterator[None]:
    """Print the package's log messages, from the INFO level up."""
    logger, handler = logging.getLogger("intentcast"), _ScreenHandler()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextmanager
def working(title: str) -> Iterator[Callable[[str], None]]:
    """Show that a long stage is under way. Yield a function that shows how far it has come."""
    say(title, "bold")
    if not _screen.is_terminal:
        yield lambda detail: say(f"  {detail}")
        return
    with _screen.status("") as status:
        yield lambda detail: status.update(Text(detail))


@contextmanager
def redirected(log: Path) -> Iterator[None]:
    """Send all that Spark, TensorFlow and MLflow print to a file, and keep the screen for `say`.

    This is done on the file descriptors, because the JVM and TensorFlow's C++ write straight to them.
    """
    sys.stdout.flush()
    sys.stderr.flush()
    kept = {stream: os.dup(stream) for stream in (1, 2)}
    _standard_error.append(kept[2])
    with log.open("a") as file, open(os.dup(1), "w", encoding=sys.stdout.encoding, errors="replace") as screen:
        for stream in kept:
            os.dup2(file.fileno(), stream)
        _screen.file = screen
        try:
            yield
        finally:
            # A full disk takes no more of the log, and the screen must come back to say so.
            with suppress(OSError):
                sys.stdout.flush()
                sys.stderr.flush()
            _screen.file = None  # type: ignore[assignment]
            _standard_error.pop()
            for stream, original in kept.items():
                os.dup2(original, stream)
                os.close(original)


def exit_at_once(message: str) -> None:
    """Print an error and exit 2 from any thread, without waiting for the others."""
    _screen.show_cursor()
    os.write(_standard_error[-1], f"{printable(message)}\n".encode())
    os._exit(2)

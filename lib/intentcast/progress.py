"""The interface through which commands report their progress."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from intentcast.errors import UserError

log = logging.getLogger(__name__)


class Progress:
    """Logs each stage at the INFO level. Subclass it, and pass an instance to `Project`, to show progress elsewhere."""

    @contextmanager
    def stage(self, title: str) -> Iterator[Callable[[str], None]]:
        """Enclose one stage of a command. Yield a function that is called with details, such as an epoch's loss."""
        log.info("%s", title)
        yield lambda detail: log.info("%s: %s", title, detail)

    def result(self, result: object) -> None:
        """Receive one of the objects of `intentcast.results` as soon as it is ready, such as each backfilled night."""

    def abort(self, error: UserError) -> None:
        """Receive, on another thread, the reason why the command cannot finish, such as a store that has gone silent.

        The command itself fails only when Spark stops retrying. It is safe to end the process here.
        """
        log.error("%s", error)

    @contextmanager
    def library_output(self, log_file: Path) -> Iterator[None]:
        """Enclose a command, so that what Spark and TensorFlow print can be sent to the run's `log_file`."""
        yield

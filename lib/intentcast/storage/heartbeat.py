"""Renews the lease in the background, and notices when a store stops answering."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from threading import Event, Thread

from intentcast.errors import UserError
from intentcast.locations import AnyPath, in_time
from intentcast.storage.failures import check_store, failures_explained
from intentcast.storage.lease import Lease, LeaseLost

_EVERY_SECONDS = 8
_PATIENCE_SECONDS = 25


@contextmanager
def heartbeat(lease: Lease, root: AnyPath, inputs: Sequence[str], abort: Callable[[UserError], None]) -> Iterator[None]:
    """Renew `lease`, and ask the stores of the `inputs` whether they are there, until the block ends.

    `abort` is called from another thread if the lease is lost or a store keeps failing. Spark's connectors retry for
    many minutes, under settings that a platform may not let a job change.
    """
    ended = Event()

    def beat(location: str | AnyPath, request: Callable[[], None]) -> None:
        failing_since = None
        while not ended.wait(_EVERY_SECONDS):
            asked_at = time.monotonic()
            try:
                with failures_explained(location):
                    in_time(location, request)
                failing_since = None
            except Exception as error:
                failing_since = failing_since or asked_at
                is_hopeless = isinstance(error, LeaseLost) or time.monotonic() - failing_since > _PATIENCE_SECONDS
                if is_hopeless and not ended.is_set():
                    failure = UserError(f"{location} cannot be reached ({type(error).__name__}).\nCheck its store.")
                    abort(error if isinstance(error, UserError) else failure)
                    return

    for watched in ((root, lease.renew), *((one, partial(check_store, one)) for one in inputs)):
        Thread(target=beat, args=watched, daemon=True).start()
    try:
        yield
    finally:
        ended.set()

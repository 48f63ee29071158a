"""Makes a real process die or stall, with no chance to clean up, at a chosen step of its writing."""

import os
import signal
import sys
from itertools import count

from intentcast import locations
from intentcast.storage import delta

STEPS = (
    *(locations.write_file, locations.move_file, locations.delete_file, locations.delete_folder),
    *(delta.commit, delta.flush_commit),
)


def signal_at(moment="", nth=1, sent=signal.SIGKILL):
    """Signal this process just before its nth step that has `moment` in the text `<function> <last path>`."""
    seen = count(1)

    def watched(step):
        def call(*arguments):
            path = arguments[1] if step is locations.move_file else arguments[0]
            if all(word in f"{step.__name__} {path}" for word in moment.split()) and next(seen) == nth:
                os.kill(os.getpid(), sent)
            return step(*arguments)

        return call

    for module in [module for name, module in sys.modules.items() if name.startswith("intentcast.storage.")]:
        vars(module).update({step.__name__: watched(step) for step in STEPS if vars(module).get(step.__name__) is step})


def dying_command(moment):
    """The start of the command line of an `intentcast` that is killed at `moment`."""
    code = "import sys, intentcast.steps.context; from tests.storage.killing import signal_at; "
    code += "from intentcast.cli import main; signal_at(sys.argv[1]); main(sys.argv[2:])"
    return [sys.executable, "-c", code, moment]

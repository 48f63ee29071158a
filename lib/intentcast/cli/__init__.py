"""The command line: it parses arguments, calls `Project`, and prints the results."""

import sys
from collections.abc import Sequence

from intentcast.cli.commands import app
from intentcast.cli.console import messages_on_screen, printable
from intentcast.errors import UserError
from intentcast.storage.failures import failures_explained


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A mistake that the user can fix is printed without a traceback, and the exit code is 2."""
    try:
        with messages_on_screen(), failures_explained():
            app(arguments, prog_name="intentcast")
    except UserError as error:
        print(printable(str(error)), file=sys.stderr)
        sys.exit(2)

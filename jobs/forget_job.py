"""For spark-submit: `intentcast forget`, with the same arguments."""

import sys

from intentcast.cli import main

main(["forget", *sys.argv[1:]])

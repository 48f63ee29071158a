"""For spark-submit: `intentcast explain`, with the same arguments."""

import sys

from intentcast.cli import main

main(["explain", *sys.argv[1:]])

"""For spark-submit: `intentcast export`, with the same arguments."""

import sys

from intentcast.cli import main

main(["export", *sys.argv[1:]])

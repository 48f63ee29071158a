"""For spark-submit: `intentcast monitor`, with the same arguments."""

import sys

from intentcast.cli import main

main(["monitor", *sys.argv[1:]])

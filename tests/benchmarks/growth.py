"""`run` on ten times the usual events, beside the usual. Each takes minutes, and runs once."""

from dataclasses import replace

import pyarrow.dataset as ds

from intentcast.cli.console import say
from tests.benchmarks import sites
from tests.benchmarks.measuring import Result, command


def measure(work, repeats):
    shops = {"usual": sites.USUAL, "tenfold": replace(sites.USUAL, events=10 * sites.USUAL.events)}
    folders = [sites.site(work / name, sites.generated(work, f"{name} logs", shop)) for name, shop in shops.items()]
    (small, small_peaks), (large, large_peaks) = (command(folder, "run") for folder in folders)

    few, many = (ds.dataset(folder / "warehouse/events").count_rows() for folder in folders)
    assert 9.5 < many / few < 10.5
    # In local mode the JVM is the executor too, and takes the heap that it is allowed.
    for role in ("JVM", "workers"):
        say(f"  {role}: {large_peaks[role]:,.0f} MB, beside {small_peaks[role]:,.0f} MB")
    return [
        Result("Ten times the events: time", large, small, "s", 11, False),
        *(
            Result(
                f"Ten times the events: the {role}'s Python memory",
                large_peaks[role],
                small_peaks[role],
                "MB",
                1.3,
                False,
            )
            for role in ("driver", "trainer")
        ),
    ]

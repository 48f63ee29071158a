"""`sessionize` where one visitor has a tenth of all events, beside the same events spread evenly."""

import shutil
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from intentcast.synthetic.shop import Shop
from tests.benchmarks import sites
from tests.benchmarks.measuring import Result, command, medians

# Few days, since a visitor's day is what cannot be divided among tasks.
SHOP = Shop(date(2025, 1, 1), days=2, events=1_500_000)


def measure(work, repeats):
    even, skewed = sites.generated(work, "even logs", SHOP), work / "skewed logs"
    shutil.copytree(even, skewed, dirs_exist_ok=True)
    for path in (skewed / "logs").glob("*.parquet"):
        rows = pq.read_table(path)
        ids = pc.if_else(pa.array([place % 10 == 0 for place in range(len(rows))]), "giant", rows["user_pseudo_id"])
        pq.write_table(rows.set_column(rows.column_names.index("user_pseudo_id"), "user_pseudo_id", ids), path)

    # By default the giant is rejected as a bot. Here it is let through, to the sessions too.
    def timed(name, source):
        return lambda: command(sites.site(work / name, source, sessions={"bots": False}), "sessionize")[0]

    took = medians(repeats, skewed=timed("skewed", skewed), even=timed("even", even))
    sessions = {name: ds.dataset(work / name / "warehouse/sessions").to_table()["event_count"] for name in took}
    skewed_total, even_total = (pc.sum(sizes).as_py() for sizes in sessions.values())
    assert abs(skewed_total / even_total - 1) < 0.005
    assert pc.max(sessions["skewed"]).as_py() > even_total / 21
    return [Result("One visitor with a tenth of all events", took["skewed"], took["even"], "s", 1.3, False)]

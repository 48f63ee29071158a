"""`intentcast demo`, as a new user runs it."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.shop import contents, intentcast, last_day


def table(folder, name):
    found = pd.read_parquet(folder / "warehouse" / name / f"day={last_day(folder)}")
    return found.sort_values(list(found.columns[:2]), ignore_index=True)


def test_the_demo_ends_with_its_segments_and_touches_nothing_else(demo):
    folder, done = demo

    assert done.stderr == ""
    assert "WARN" not in done.stdout
    assert all(word in done.stdout for word in ("likely_buyers", "Where to look next", "synthetic"))
    assert [path.name for path in folder.parent.iterdir()] == ["demo"]


def test_the_demo_refuses_a_folder_that_is_someone_elses(tmp_path):
    (tmp_path / "site.toml").write_text("mine")

    assert intentcast("demo", "--dir", tmp_path).returncode == 2
    assert contents(tmp_path) == {"site.toml": b"mine"}


def test_the_four_segments_keep_their_promises(demo):
    segments, scores = table(demo[0], "segments"), table(demo[0], "visitor_scores")
    people = segments.groupby("segment").person_id.apply(set)

    assert set(people.index) == {"likely_buyers", "came_close", "recent_buyers", "unlikely"}
    assert not people["recent_buyers"] & (people["likely_buyers"] | people["came_close"] | people["unlikely"])
    assert len(people["unlikely"]) / scores.person_id.nunique() == pytest.approx(0.5, abs=0.02)
    assert (segments.drop_duplicates("person_id").arm == "control").mean() == pytest.approx(0.1, abs=0.02)
    assert scores.visitor_id.is_unique
    assert scores.person_id.nunique() < len(scores)
    assert scores.groupby("person_id").probability.nunique().max() == 1


def test_the_demos_models_beat_the_rule_and_serve(demo):
    said = " ".join(demo[1].stdout.split())

    assert all(model in said for model in ("visitor version 2 (blend)", "session version 2 (blend)"))
    assert "churn version 2 (lightgbm)" in said


@pytest.mark.parametrize(
    "notebook", sorted(Path(__file__).parents[2].glob("notebooks/*.py")), ids=lambda path: path.stem
)
def test_the_notebooks_run_on_the_demo(demo_copy, notebook):
    environment = os.environ | {"INTENTCAST_SITE": str(demo_copy / "site.toml")}

    done = subprocess.run([sys.executable, notebook], capture_output=True, text=True, env=environment, cwd=demo_copy)

    assert done.returncode == 0, done.stderr

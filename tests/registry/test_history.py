"""Promotion history in open-source MLflow. None of it needs Spark."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from threading import Barrier

import pytest

from intentcast.config.tracking import Tracking
from intentcast.models.bundle import Bundle
from intentcast.models.rule import Rule
from intentcast.registry.history import Decision
from intentcast.registry.promotion import previous_champion
from intentcast.registry.registry import Registry
from intentcast.registry.store import Store, TrackedRun
from intentcast.schemas import Target

VISITOR, NAME = Target.VISITOR, "intentcast-visitor"
TAGS = {"model": "rule", "gate": "exempt", "question": "{}", "recipe": "long " * 2000 + "recipe"}


def opened(folder, **settings):
    return Registry(Store(Tracking(**settings), folder), "id")


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """Two versions, which were promoted in turn by the first release."""
    folder = tmp_path_factory.mktemp("released")
    registry = opened(folder)
    for number in (1, 2):
        registry.register(VISITOR, Bundle.of(Rule()), TrackedRun("rule", TAGS), str)
        old = Decision(
            action="promoted", before=number - 1 or None, after=number, by="old", at=datetime.now(UTC), why=""
        )
        registry.store.client.set_registered_model_tag(NAME, f"history.{number:05}", old.model_dump_json())
    registry.store.client.set_registered_model_alias(NAME, "champion", "2")
    return folder


@pytest.fixture
def folder(released, tmp_path):
    return shutil.copytree(released, tmp_path / "warehouse")


def test_promotions_at_once_all_keep_their_record_after_the_older_ones_and_the_last_stands(folder):
    registry, together = opened(folder), Barrier(4)
    versions = registry.versions(VISITOR)
    assert previous_champion(registry, registry.champion(VISITOR)) == 1

    def decide(n):
        together.wait()
        registry.promote(versions[n % 2], f"reviewer {n}", "At once")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(decide, range(4)))

    history = registry.history(VISITOR)
    assert [(one.by, one.after) for one in history[:2]] == [("old", 1), ("old", 2)]
    assert sorted(one.by for one in history[2:]) == [f"reviewer {n}" for n in range(4)]
    assert registry.champion(VISITOR).number == history[-1].after


def test_history_outlasts_a_deleted_experiment_and_a_new_name_but_not_its_model(folder):
    registry = opened(folder)
    client = registry.store.client
    registry.promote(registry.versions(VISITOR)[0], "ann", "Before")
    client.delete_experiment(registry.store.experiment_id())
    client.rename_registered_model(NAME, "shop-visitor")

    renamed = opened(folder, name="shop")
    renamed.promote(renamed.versions(VISITOR)[1], "bob", "After")
    assert [one.by for one in renamed.history(VISITOR)] == ["old", "old", "ann", "bob"]

    client.delete_registered_model("shop-visitor")
    renamed.promote(renamed.register(VISITOR, Bundle.of(Rule()), TrackedRun("rule", TAGS), str), "eve", "Anew")
    assert [one.by for one in renamed.history(VISITOR)] == ["eve"]


def test_open_source_mlflow_keeps_a_long_tag_whole(folder):
    assert opened(folder).store.client.get_model_version(NAME, "2").tags == TAGS

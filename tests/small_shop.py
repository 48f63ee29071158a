"""The smallest generated shop on which both models pass the gate."""

from datetime import date

import tomli_w

from intentcast.synthetic.files import write_shop
from intentcast.synthetic.shop import Shop
from tests.shop import MANY_ROWS, QUICK_SPARK

SETTINGS = {
    "logs": {"path": "logs", "format": "ga4"},
    "warehouse": {"path": "warehouse"},
    "customers": {"path": "customers.csv", "attributes": ["age", "region"]},
    "features": {"lookback_days": 7, "horizon_days": 2, "max_steps": 16},
    "predictions": {"targets": ["visitor", "session"]},
    "segments": {"recent_buyer_days": 5},
    "gate": {"visitor_test_days": 3, "session_test_days": 3, "training_buyers": 30, "test_buyers": 10},
    "training": {"epochs": 3, "others_per_buyer": 8, "learning_rate": 0.005, "leaf_examples": 20, "leaf_penalty": 5},
    "tracking": {"uri": "local"},
    "spark": {"memory": "2g", "properties": QUICK_SPARK | MANY_ROWS},
}


def write_small_shop(spark, folder, without=()):
    """The logs of 1 to 16 March 2025, a customer table and `site.toml`."""
    write_shop(spark, Shop(date(2025, 3, 1), days=16, events=100_000), folder)
    (folder / "site.toml").write_text(tomli_w.dumps({name: SETTINGS[name] for name in SETTINGS if name not in without}))
    return folder

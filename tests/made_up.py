"""Raw examples and an untrained network, for tests that need no logs."""

from datetime import date, timedelta

import numpy as np
import pyarrow as pa

from intentcast.config.recipe import Recipe
from intentcast.models.calibration import Calibration
from intentcast.models.encoding import encode, padded
from intentcast.models.kinds import KINDS, resolved
from intentcast.models.predictor import Network, Predictor
from intentcast.schemas import NUMBERS, Target
from intentcast.storage.tables import EXAMPLES
from intentcast.training.learn_encoding import learn_encoding


def example(pages, **fields):
    steps = {
        "step_events": ["view"] * len(pages),
        "step_pages": list(pages),
        "step_categories": [""] * len(pages),
        "step_products": [""] * len(pages),
        "step_ages": [10.0 * n for n in reversed(range(len(pages)))],
    }
    return (
        dict.fromkeys(NUMBERS, float(len(pages)))
        | steps
        | {"traits": ["device=mobile"], "attributes": [], "basket_products": []}
        | {"clock": 1.74e9 + len(pages), "person_id": "p"}
        | fields
    )


def table(rows):
    return pa.Table.from_pylist(rows, EXAMPLES[Target.SESSION].columns.append(pa.field("day", pa.date32())))


def examples_where_order_matters(count, seed=0):
    """Those who end on /b buy a third of the time, and the others rarely. No count tells them apart."""
    dice, rows = np.random.default_rng(seed), []
    for n in range(count):
        pages = list(dice.permutation(["/a", "/b"] * int(dice.integers(1, 5))))
        day = date(2025, 3, 1) + timedelta(n % 20)
        label = bool(dice.random() < (1 / 3 if pages[-1] == "/b" else 0.02))
        known = {"label": label, "label_known_on": day, "weight": 1.0, "day": day, "active": True, "page_view": 1}
        rows.append(example(pages, person_id=f"p{n}", session_id=f"s{n}", clock=1.74e9 + n, **known))
    return table(rows)


def encoding_for(model, examples=None, **settings):
    recipe = resolved(Recipe(fewest_people=1, **settings), Target.SESSION, model)
    return learn_encoding(examples or examples_where_order_matters(200), KINDS[model].inputs, recipe, ["view"])


def untrained(model, **settings):
    import keras

    from intentcast.models.networks import build

    keras.utils.set_random_seed(0)
    encoding = encoding_for(model, **settings)
    batch = padded(encode(table([example(["/a"])]), encoding), np.array([0]), 1)
    network = build(next(iter(KINDS[model].members)), batch, encoding, Recipe(units=8))
    return Predictor([Network(network)], [1], encoding, Calibration(slope=2, intercept=-1))

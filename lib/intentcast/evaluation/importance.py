"""Permutation importance over factors, which are named groups of features that are permuted together."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.metrics import roc_auc_score

from intentcast.features.kernel.spans import PositionLists
from intentcast.models.bundle import Model
from intentcast.models.inputs.raw import column, parent_indices
from intentcast.schemas import FEATURES, MEMORY_NUMBERS, STEP_NAMES

_COLUMNS = {
    "the latest steps": (*STEP_NAMES, "step_ages", "page_views_in_sequence", "carts_in_sequence", "sequence_seconds"),
    "recency": ("seconds_since_event",),
    "page views": ("events", "page_views", "pages", "page_views_week", "page_views_day"),
    "carts": ("carts", "carts_week", "carts_day", "seconds_since_cart", "basket_value", "basket_products"),
    "earlier purchases": ("purchases", "seconds_since_purchase", *MEMORY_NUMBERS),
    "time on the site": ("seconds_on_site", "last_visit_events", "last_visit_seconds"),
    "products and prices": ("products", "mean_price", "last_price", "product_share", "category_share"),
    "earlier visits": (
        *("active_days", "active_days_week", "earlier_visits", "devices"),
        *("seconds_since_first", "seconds_between_visits"),
    ),
    "customer attributes": ("attributes",),
    "date and time": ("clock", "history_days"),
}
_TRAITS = {
    "pages seen": "saw",
    "things done": "did",
    "device": "device|os|browser",
    "country": "country",
    "source": "channel|self_referred",
    "being logged in": "logged_in",
}
FACTORS = (*_COLUMNS, *_TRAITS)


def mixed(examples: pa.Table, donors: np.ndarray) -> pa.Table:
    """Return new examples whose factors come from the rows of `examples` in `donors`, `(new examples, factors)`."""
    rows = dict(zip(FACTORS, donors.astype(np.int64).T, strict=True))
    columns = {name: examples[name].take(rows[factor]) for factor, names in _COLUMNS.items() for name in names}
    traits, new_rows = [], []
    for factor, labels in _TRAITS.items():
        taken = examples.select(["traits"]).take(rows[factor])
        flat = pc.list_flatten(taken["traits"]).combine_chunks()
        belongs = pc.match_substring_regex(flat, f"^({labels})=").to_numpy(zero_copy_only=False)
        traits.append(flat.filter(belongs))
        new_rows.append(parent_indices(taken, "traits")[belongs])
    row_of_trait = np.concatenate(new_rows)
    by_row = np.argsort(row_of_trait, kind="stable")
    lists = PositionLists(row_of_trait[by_row], by_row, len(donors))
    columns["traits"] = lists.nest(pa.concat_arrays(traits).take(lists.position))
    return pa.table(columns).select(FEATURES.names)


def permutation_importances(model: Model, sample: pa.Table) -> dict[str, float]:
    """Return the AUC that `model` loses on a weighted `sample` when each factor is permuted, the largest first."""
    label, weight = column(sample, "label"), column(sample, "weight")
    own, permuted = np.arange(len(sample)), np.random.default_rng(0).permutation(len(sample))

    def auc(factor: str | None) -> float:
        donors = np.column_stack([permuted if name == factor else own for name in FACTORS])
        return float(roc_auc_score(label, model.predict(mixed(sample, donors)), sample_weight=weight))

    whole = auc(None)
    return dict(sorted(((factor, whole - auc(factor)) for factor in FACTORS), key=lambda item: -item[1]))

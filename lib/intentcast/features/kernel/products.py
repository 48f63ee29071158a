"""The features of products and prices: what a person has looked at, and what is in their basket."""

import numpy as np
import pyarrow as pa

from intentcast.features.kernel.columns import Columns
from intentcast.features.kernel.shop import ShopState
from intentcast.features.kernel.spans import NONE, Distinct, PositionLists, Spans, Subset

LATEST_NAMES = 10
"""Popularity is looked up for this many of the latest products and categories. The basket names as many."""


class ProductIndex:
    """Indexes the actions' products and prices once, for any number of cuts."""

    def __init__(self, actions: Columns, shop: ShopState) -> None:
        self._actions, self._shop, rates = actions, shop, shop.rates_of(actions)
        self._prices, self._amounts = (actions.numpy(name).clip(0) * rates for name in ("price", "amount"))
        self._priced = Subset(self._prices > 0)
        added, removed, listed = (actions.numpy(name) for name in ("is_cart", "is_removal", "is_cart_view"))
        self._changes = self._amounts * np.where(removed, -1, added & ~listed)
        self._cart_views = Subset(listed & ~np.isnan(self._amounts))
        self._distinct = {name: Distinct(actions.codes(name)) for name in ("product", "category")}
        self._in_cart = Distinct(np.where(added | removed | listed, actions.codes("product"), NONE))

    def features(
        self, cuts: Columns, acted: Spans, listed: PositionLists, unbought: Spans
    ) -> dict[str, np.ndarray | pa.Array]:
        """Return each feature's column. `listed` lists `acted`, and `unbought` is its part after the last purchase."""
        actions = self._actions
        seen = {name: values.last_occurrences(acted, listed) for name, values in self._distinct.items()}
        in_cart = self._in_cart.last_occurrences(acted, listed)
        is_held = (in_cart.position >= unbought.start[in_cart.cut]) & ~actions.numpy("is_removal")[in_cart.position]
        basket = in_cart.where(is_held).last(LATEST_NAMES)
        # An event that lists the whole cart corrects whatever the additions before it have missed.
        cart_view = self._cart_views.last(unbought)
        basket_value = np.append(self._amounts, 0)[cart_view] + unbought.after(cart_view).sums(self._changes)
        return {
            "products": seen["product"].sizes,
            "mean_price": acted.sums(self._prices) / self._priced.count(acted).clip(1),
            "last_price": np.append(self._prices, 0)[self._priced.last(acted)],
            "basket_value": basket_value.clip(0),
            "basket_products": basket.nest(actions.at("product", basket.position)),
            **{f"{name}_share": self._highest_share(cuts, name, seen[name].last(LATEST_NAMES)) for name in seen},
        }

    def _highest_share(self, cuts: Columns, name: str, seen: PositionLists) -> np.ndarray:
        names, codes = self._actions.dictionary(name), self._actions.codes(name)[seen.position]
        highest = np.zeros(len(cuts))
        np.maximum.at(highest, seen.cut, self._shop.order_shares(name, names, codes, cuts.numpy("day")[seen.cut]))
        return highest

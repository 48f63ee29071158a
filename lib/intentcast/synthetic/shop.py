"""A synthetic shop's size, and the deterministic random draws that generate its traffic."""

from dataclasses import dataclass
from datetime import date

from pyspark.sql import Column
from pyspark.sql import functions as F

from intentcast.errors import UserError
from intentcast.spark import hash_share

# Beyond this, focused visitors would have to buy more carts than they fill.
_HIGHEST_FACTOR = 3


@dataclass(frozen=True)
class Shop:
    first_day: date
    days: int
    events: int
    """The approximate total over all days."""
    seed: int = 1
    regulars_share: float = 0
    """The share of the events that come from regular customers, each of whom returns at a pace of their own."""
    purchase_factor: float = 1
    """What the purchase rate is multiplied by. Each visit still starts and browses as it would without it."""
    factor_from: date | None = None
    """The first day on which `purchase_factor` applies. If None, it always does."""

    def __post_init__(self) -> None:
        if self.days < 1 or self.events < self.days:
            raise UserError("A shop needs at least one day, and at least one event a day.")
        if not 0 <= self.regulars_share < 1:
            raise UserError(f"regulars_share is {self.regulars_share}. Give one from 0 to below 1.")
        if not 0 <= self.purchase_factor <= _HIGHEST_FACTOR:
            raise UserError(f"purchase_factor is {self.purchase_factor}. Give one from 0 to {_HIGHEST_FACTOR}.")


class Dice:
    """Random draws that depend only on the seed, the keys and the draw's name, and so never on partitioning."""

    def __init__(self, shop: Shop, *keys: Column | str) -> None:
        self._keys = (F.lit(shop.seed), *keys)

    def share(self, name: str) -> Column:
        """Return a uniform draw from [0, 1)."""
        return hash_share(name, *self._keys)

    def chance(self, name: str, probability: Column | float) -> Column:
        """Return true with the given probability."""
        return self.share(name) < probability

    def below(self, name: str, limit: Column | int) -> Column:
        """Return a uniform integer from [0, `limit`)."""
        return F.floor(self.share(name) * limit).cast("int")

    def wait(self, name: str, mean: Column | float) -> Column:
        """Return an exponential draw with the given mean."""
        return -F.log1p(-self.share(name)) * mean

    def streak(self, name: str, goes_on: Column | float, most: int) -> Column:
        """Return a geometric draw: the number of consecutive successes of probability `goes_on`, up to `most`."""
        return F.least(F.floor(self.wait(name, -1 / F.log(F.lit(goes_on)))), F.lit(most)).cast("int")

    def pick(self, name: str, *choices: str) -> Column:
        """Return one of `choices` at random. Repeat a choice to make it likelier."""
        return F.get(F.lit(list(choices)), self.below(name, len(choices)))

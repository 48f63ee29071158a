"""The folder that `prepare` writes and `fit` reads. It is all that passes between them."""

from typing import Self

from pydantic import BaseModel

from intentcast.config.recipe import Recipe
from intentcast.locations import AnyPath
from intentcast.models.encoding import Encoding

TRAIN, VALIDATION = "part=train", "part=validation"
NON_INPUTS = ("label", "weight", "half")
"""The arrays of a batch that are not inputs. `half` splits the validation people into two folds."""


class Prepared(BaseModel, ser_json_inf_nan="constants"):
    recipe: Recipe
    encoding: Encoding
    base_rate: float
    enrichment: float
    """The effect of sampling: `odds of buying in the blocks / true odds`."""
    mean_steps: float

    def save(self, folder: AnyPath) -> None:
        """Write this description to `folder`, beside the blocks."""
        (folder / "prepared.json").write_text(self.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(cls, folder: AnyPath) -> Self:
        """Return the description in `folder`. Its recipe has the user's code attached."""
        prepared = cls.model_validate_json((folder / "prepared.json").read_bytes())
        return prepared.model_copy(update={"recipe": prepared.recipe.with_code(prepared.encoding.user_code)})

# %% [markdown]
# # Review a version
#
# Set `INTENTCAST_SITE` to a `site.toml`, or run `intentcast demo` first. This needs no Spark.

# %%
import os

import pyarrow.dataset as ds

from intentcast.config.load import load_site
from intentcast.models.bundle import open_bundle
from intentcast.schemas import EXAMPLES, Target
from intentcast.steps.review import open_registry, review
from intentcast.storage.warehouse import Warehouse, day_folder

site = load_site(os.environ.get("INTENTCAST_SITE", "../demo/site.toml"))
target = Target.VISITOR

# %% [markdown]
# ## The newest version, beside the champion and the rule

# %%
review(site, [target])

# %% [markdown]
# ## Whom it ranks highest
#
# The version has been fitted on these examples, so this shows what it has learnt, not how accurate it is.

# %%
registry, warehouse = open_registry(site), Warehouse(site.warehouse.path)
model = open_bundle(registry.bundle(registry.versions(target)[-1]))
last_day = warehouse.root / day_folder(EXAMPLES[target], warehouse.days(EXAMPLES[target])[-1])
examples = ds.dataset(last_day).head(5000)

shown = examples.select(["label", "page_views", "carts", "seconds_since_event", "step_pages"]).to_pandas()
shown.assign(score=model.predict(examples)).nlargest(10, "score")

# %% [markdown]
# To decide: `intentcast promote --target visitor --why "..."`, or leave the champion as it is.

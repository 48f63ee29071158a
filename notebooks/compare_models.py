# %% [markdown]
# # Compare models
#
# This fits each model on the days before the test period, and tests them all on the same later days. Nothing is
# registered. Set `INTENTCAST_SITE` to a `site.toml`, or run `intentcast demo` first.

# %%
import os

import pandas as pd

from intentcast import Project

project = Project(os.environ.get("INTENTCAST_SITE", "../demo/site.toml"))

# %% [markdown]
# These two are quick. Add `"blend"`, `"sequential"` or any other from docs/models.md.

# %%
result = project.study("compare", target="session", model=["lightgbm", "length"], trials=2)
result.page

# %% [markdown]
# ## The estimates, with their intervals

# %%
pd.DataFrame(result.estimates.values(), index=list(result.estimates))

# %% [markdown]
# # Review a version
#
# Set `INTENTCAST_SITE` to a `site.toml`, or run `intentcast demo` first. This starts no Spark.

# %%
import os

import pandas as pd

from intentcast import Project

project = Project(os.environ.get("INTENTCAST_SITE", "../demo/site.toml"))

# %% [markdown]
# ## The newest version, beside the champion and the rule

# %%
[review] = project.review("visitor")
print(review.verdict or "The newest version is the rule, which is not tested.")
review.comparison and pd.DataFrame(review.comparison.rows, columns=review.comparison.header)

# %% [markdown]
# ## What the champion makes of two invented visitors
#
# The event names are GA4's. Change them to your site's.

# %%
now = pd.Timestamp.now("UTC")
visits = {"browses": ["page_view"] * 3, "fills a cart": ["page_view", "view_item", "add_to_cart", "begin_checkout"]}
events = pd.DataFrame(
    {"visitor_id": visitor, "time": now - pd.Timedelta(minutes=10 - step), "event": event}
    for visitor, names in visits.items()
    for step, event in enumerate(names)
)
project.score_events(events, at=now)

# %% [markdown]
# To make the version the champion, call `project.promote("visitor", why="...")`.

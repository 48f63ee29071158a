# %% [markdown]
# # Explore the logs
#
# Set `INTENTCAST_SITE` to a `site.toml`, or run `intentcast demo` first. docs/studies.md says how to open this.

# %%
import os

from pyspark.sql import functions as F

from intentcast import Project

project = Project(os.environ.get("INTENTCAST_SITE", "../demo/site.toml"))

# %% [markdown]
# ## Which sessions buy?

# %%
project.study("explore").page

# %% [markdown]
# ## What was rejected, and why
#
# Reading a table takes no lock, so this works while a night is running.

# %%
project.table("rejected").groupBy("reason").count().orderBy(F.desc("count")).toPandas()

# %% [markdown]
# ## The latest segments

# %%
last_night = project.table("segments").agg(F.max("day")).collect()[0][0]
latest = project.table("segments", day=last_night)
latest.groupBy("segment").pivot("arm").agg(F.count_distinct("person_id")).orderBy("segment").toPandas()

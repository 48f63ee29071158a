"""Writes a user's modules beside a site.toml, and resolves the recipe that names them."""

from textwrap import dedent

import tomli_w

from intentcast.config.load import load_site
from intentcast.models.kinds import resolved
from intentcast.schemas import Target


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(dedent(text))


def settings_in(folder, **training):
    tables = {"logs": {"path": "logs", "format": "ga4"}, "warehouse": {"path": "warehouse"}, "training": training}
    write(folder, {"site.toml": tomli_w.dumps(tables)})
    return load_site(folder / "site.toml").training


def recipe_in(folder, **training):
    return resolved(settings_in(folder, **training), Target.SESSION)


def recipe_adding(folder, result, **training):
    """Return the recipe whose extra features are the expression `result`, of the DataFrame `rows`."""
    write(folder, {"mine.py": f"import numpy as np, pandas as pd\ndef add(rows):\n    return {result}\n"})
    return recipe_in(folder, extra_features="mine:add", **training)

import math
import shutil
import sys

import pytest

from intentcast.config.recipe import Recipe
from intentcast.errors import UserError
from intentcast.models.kinds import resolved
from intentcast.models.user_code.feature_checks import checked_columns, probe_examples
from intentcast.schemas import Target
from tests.models.user_code.sites import recipe_adding, recipe_in, settings_in, write

LOGISTIC = "sklearn.linear_model:LogisticRegression"
PACKAGE = {
    "acme/__init__.py": "",
    "acme/rates.py": "RATE = 2",
    "acme/deep/bonus.py": "BONUS = 10",
    "acme/unused.py": "raise SystemExit",
    "acme/features.py": """
        import acme.deep.bonus
        import scipy
        from . import rates

        def add(rows):
            from neighbour import START
            return {"x": START + rates.RATE * rows.carts + acme.deep.bonus.BONUS}
    """,
    "neighbour.py": "START = 100",
}


def values(recipe):
    """The column `x` for examples with 0, 2 and 5 carts."""
    return checked_columns(recipe.extra_features, recipe.code, probe_examples())["x"].tolist()


def test_loading_the_settings_runs_no_user_code(tmp_path):
    write(tmp_path, {"mine.py": f"open({str(tmp_path / 'ran')!r}, 'w').close()\nadd = None"})

    settings = settings_in(tmp_path, extra_features="mine:add")
    assert not (tmp_path / "ran").exists()

    with pytest.raises(UserError, match="Name a function or a class"):
        resolved(settings, Target.SESSION)
    assert (tmp_path / "ran").exists()


def test_a_module_is_stored_with_the_users_modules_that_it_imports_and_runs_without_its_files(tmp_path):
    write(tmp_path, PACKAGE)
    recipe = recipe_in(tmp_path, extra_features="acme.features:add")
    shutil.rmtree(tmp_path)

    assert set(recipe.code.sources) == set(PACKAGE) - {"acme/unused.py"}
    assert recipe.code.libraries == ["scipy"]
    assert values(recipe) == [110, 114, 120]
    assert not {"acme", "neighbour"} & set(sys.modules)


def test_an_installed_package_is_stored_and_the_packages_installed_beside_it_are_not(tmp_path, monkeypatch):
    write(tmp_path / "site-packages", PACKAGE)
    monkeypatch.syspath_prepend(tmp_path / "site-packages")

    recipe = recipe_in(tmp_path / "shop", extra_features="acme.features:add")
    del sys.modules["neighbour"]

    assert "acme/rates.py" in recipe.code.sources
    assert recipe.code.libraries == ["neighbour", "scipy"]


def test_editing_the_code_makes_another_recipe_and_moving_it_does_not(tmp_path):
    first = recipe_adding(tmp_path / "here", '{"x": rows.carts}')
    moved = recipe_adding(tmp_path / "there", '{"x": rows.carts}')
    edited = recipe_adding(tmp_path / "here", '{"x": -rows.carts}')

    from_the_tag = Recipe.model_validate_json(first.model_dump_json())

    assert from_the_tag == moved != edited
    assert (values(from_the_tag.with_code(first.code)), values(edited)) == ([0, 2, 5], [0, -2, -5])
    with pytest.raises(ValueError, match="lacks its code"):
        values(from_the_tag)


def test_a_tag_from_before_these_settings_is_the_same_recipe():
    recipe = resolved(Recipe(), Target.VISITOR)

    tag = recipe.model_dump_json(exclude={"parameters", "extra_features", "code_digest"})

    assert Recipe.model_validate_json(tag) == recipe


def test_parameters_survive_the_tag_and_go_only_to_the_estimator_that_they_were_set_for(tmp_path):
    settings = settings_in(tmp_path, model=LOGISTIC, parameters={"C": math.inf})

    def parameters(model):
        return Recipe.model_validate_json(resolved(settings, Target.SESSION, model).model_dump_json()).parameters

    assert parameters(None) == {"C": math.inf}
    assert parameters("blend") == parameters("sklearn.naive_bayes:GaussianNB") == {}


@pytest.mark.parametrize(
    ("source", "training", "message"),
    [
        ("", {"extra_features": "mine.add"}, 'not of the form "module:name"'),
        ("", {"extra_features": "yours:add"}, 'no module "yours".\nPut yours.py in'),
        ("def add_all(rows): ...", {"extra_features": "mine:add_al"}, 'has no "add_al".\nDid you mean "add_all"'),
        ("def add(rows:", {"extra_features": "mine:add"}, r"mine.py as Python: .*line 1"),
        ("import not_installed", {"extra_features": "mine:add"}, "line 1 of mine.py with ModuleNotFoundError"),
        ("open(__file__ + '.csv')", {"extra_features": "mine:add"}, "Only Python source is stored"),
        ("", {"model": "sklearn.nothing:Model"}, "No module named 'sklearn.nothing'"),
        ("", {"model": "sklearn.linear_model:LinearRegression"}, "predict_proba"),
        ("def make(): ...", {"model": "mine:make"}, "gave a NoneType object"),
        ("", {"model": LOGISTIC, "parameters": {"depth": 3}}, r"(?s)'depth'.*\[training.parameters\]"),
        ("", {"parameters": {"C": 3}}, "is for an estimator of your own"),
    ],
)
def test_a_setting_that_names_no_usable_code_is_refused(tmp_path, source, training, message):
    write(tmp_path, {"mine.py": source})

    with pytest.raises(UserError, match=message):
        recipe_in(tmp_path, **training)

import numpy as np
import pytest

from intentcast.errors import UserError
from intentcast.models.encoding import encode
from intentcast.models.kinds import resolved
from intentcast.schemas import FEATURES, NUMBERS, Target
from intentcast.training.learn_encoding import learn_encoding
from tests.made_up import example, table
from tests.models.user_code.sites import recipe_adding, settings_in


def with_carts(*carts):
    return table([example(["/a", "/b"], carts=count, label=True) for count in carts])


def extra_inputs(recipe, training, scored=None):
    encoding = learn_encoding(training, ["numbers"], recipe, ["view"])
    return encode(scored or training, encoding).per_example["numbers"][:, len(NUMBERS) :]


@pytest.mark.parametrize(
    "result",
    [
        '{"x": rows.carts - 5}',
        '{"x": list(rows.carts - 5)}',
        'pd.DataFrame({"x": (rows.carts - 5).astype("Int64")})',
        "rows.assign(x=rows.carts - 5)",
    ],
)
def test_negative_values_keep_their_order_and_a_missing_one_is_marked(tmp_path, result):
    found = extra_inputs(recipe_adding(tmp_path, result), with_carts(2.0, 8.0, None))

    np.testing.assert_allclose(found, [[-1, 0], [1, 0], [0, 1]], atol=1e-6)


def test_the_function_is_given_the_features_and_no_label_id_or_weight(tmp_path):
    recipe = recipe_adding(tmp_path, '{f"given {name}": rows.carts for name in rows}')

    names = learn_encoding(with_carts(1.0, 2.0), ["numbers"], recipe, []).extra_features.names

    assert names == [f"given {name}" for name in FEATURES.names]


def test_constant_and_empty_columns_and_an_infinity_at_night_give_finite_inputs(tmp_path):
    recipe = recipe_adding(tmp_path, '{"same": True, "none": None, "ratio": 1 / (rows.carts - 7)}')

    assert extra_inputs(recipe, with_carts(1.0, 2.0), with_carts(7.0)).tolist() == [[0, 0, 0, 0, 1, 1]]


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ('{"x": rows["cart"]}', "failed at line 3 of mine.py with KeyError: 'cart'"),
        ("None", "returned a NoneType"),
        ("rows.carts", "returned a Series"),
        ("rows", "no new column"),
        ('{"x": rows.carts[rows.carts > 0]}', "returned 2 rows for 3 examples"),
        ('{"x": [1], "y": [1, 2]}', "one value for each row"),
        ('rows.assign(x=1).sort_values("carts", ascending=False)', "changed the order"),
        ('pd.concat([rows.carts.rename("x")] * 2, axis=1)', "several columns called x"),
        ('{"x": rows.step_pages.str[0]}', '"x" of "mine:add" holds string values'),
        ('{"carts": rows.carts + 1}', "carts, which is the name of a built-in feature"),
        ("rows.assign(x=1, step_pages=rows.step_pages.str[:1])", "step_pages, which is the name of a built-in"),
        ('{"x": rows.page_views / rows.carts}', "an infinity in x"),
        ('{"x": rows.carts - rows.carts.mean()}', "another batch, for x"),
        ('{"x": rows.carts.rank()}', "another batch, for x"),
        ('{"x": rows.carts.shift(-1)}', "another batch, for x"),
        ('{"x": np.random.random(len(rows))}', "another batch, for x"),
        ("pd.get_dummies(rows.carts)", "another batch"),
    ],
)
def test_a_function_that_a_model_cannot_use_is_refused_before_any_example_is_built(tmp_path, result, message):
    with pytest.raises(UserError, match=message):
        recipe_adding(tmp_path, result)


def test_looking_across_rows_is_refused_where_only_the_real_examples_show_it(tmp_path):
    recipe = recipe_adding(tmp_path, '{"last_carts": rows.groupby("clock").carts.transform("max")}')

    with pytest.raises(UserError, match="another batch, for last_carts"):
        extra_inputs(recipe, with_carts(1.0, 2.0, 3.0))


@pytest.mark.parametrize("model", ["rule", "sequential"])
def test_a_model_that_takes_no_extra_features_does_not_need_their_module(tmp_path, model):
    recipe = resolved(settings_in(tmp_path, extra_features="gone:add"), Target.SESSION, model)

    assert (recipe.extra_features, recipe.code_digest) == (None, None)

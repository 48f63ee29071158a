import numpy as np
import pytest

from intentcast.config.recipe import Recipe
from intentcast.models.encoding import UNKNOWN, encode
from intentcast.models.inputs.raw import calendar
from intentcast.research.models.engineered import Engineered
from intentcast.training.learn_encoding import learn_encoding
from tests.made_up import encoding_for, example, table


def crowd(*rows):
    return table([row | {"person_id": f"p{n}"} for n, row in enumerate(rows)])


def named(words):
    return [words.distinct[code] for code in words.codes]


@pytest.mark.parametrize("kind", ["blend", "sequential_demography", "engineered", "bilstm_simple"])
def test_a_slice_of_a_table_is_encoded_like_the_same_rows_alone(kind):
    rows = [example(["/a"]), example(["/b", "/a"], traits=[], attributes=["age=3"]), example(["/b"])]
    encoding = encoding_for(kind, shuffle_steps=True)

    sliced, alone = encode(table(rows).to_batches()[0].slice(1), encoding), encode(table(rows[1:]), encoding)

    np.testing.assert_equal(vars(sliced), vars(alone))


def test_an_attribute_that_was_added_after_training_changes_no_input():
    encoding = encoding_for("blend", crowd(example(["/a"], attributes=["region=north"]), example(["/b"])))
    before = [example(["/a"], attributes=["region=north"]), example(["/a"])]
    after = [row | {"attributes": [*row["attributes"], "tier=gold"]} for row in before]

    np.testing.assert_equal(vars(encode(table(after), encoding)), vars(encode(table(before), encoding)))
    assert encode(table(after), encoding).per_example["customer"][:, 0].tolist() == [1, 0]


def test_steps_of_unequal_length_are_refused():
    with pytest.raises(ValueError, match="step_pages and step_ages"):
        encode(table([example(["/a", "/b"], step_pages=["/a"])]), encoding_for("lstm"))


def test_a_page_that_few_people_saw_is_not_learnt():
    rows = [example(["/common", "/account/ann"], person_id="ann")] * 100
    rows += [example(["/common"], person_id=f"p{n}") for n in range(30)]

    assert learn_encoding(table(rows), ["tokens"], Recipe(), ["view"]).pages == ["/common"]


def test_bruuns_preparation_moves_rare_pages_up_drops_rare_clicks_and_limits_the_length():
    rare = [example([f"/car/quote/{n}"]) for n in range(4)]
    clicks = [example(["/home"] * 2, step_events=["view", "help"])] * 3 + [
        example(["/home"] * 2, step_events=["view", "print"])
    ]
    encoding = encoding_for(
        "sequential", crowd(*[example(["/home"] * 3)] * 290, *rare, *clicks, example(["/home"] * 50))
    )

    steps = encoding.steps(
        table(
            [
                example(
                    ["/home", "/home", "/car/quote/77", "/car/quote/77", "/home"],
                    step_events=["view", "view", "view", "print", "help"],
                )
            ]
        )
    )

    assert (encoding.pages, encoding.events, encoding.length_limit) == (["/car/quote", "/home"], ["help", "view"], 3)
    assert (named(steps.pages), named(steps.events)) == (["/home", "/car/quote", "/home"], ["view", "view", "help"])
    assert steps.gaps.tolist() == [0, 10, 20]


def test_shuffling_keeps_each_examples_steps_with_their_gaps():
    rows = table([example(["/a"] * 4 + ["/b"] * 4, step_ages=[float(2**n) for n in range(8, 0, -1)]), example(["/b"])])
    plain, shuffled = (encode(rows, encoding_for("sequential", shuffle_steps=on)).per_step for on in (False, True))

    before, after = (np.column_stack([steps["tokens"][:, 1], steps["gaps"]]).tolist() for steps in (plain, shuffled))

    assert sorted(after[:8]) == sorted(before[:8])
    assert after[:8] != before[:8]
    assert after[8] == before[8]


def test_a_group_that_is_left_out_carries_nothing():
    steps = encode(table([example(["/a", "/b"])]), encoding_for("sequential", without=["page", "time"])).per_step

    assert steps["tokens"].tolist() == [[2, UNKNOWN, UNKNOWN]] * 2
    assert not steps["gaps"].any()


def test_the_engineered_features_are_the_published_totals():
    visit = example(
        ["/a", "/a", "/b", "/a"], step_events=["view", "help", "view", "view"], step_ages=[60.0, 50.0, 30.0, 0.0]
    )
    encoding = encoding_for("engineered", crowd(visit))

    totals = Engineered(**encoding.engineered).totals(
        encoding.steps(table([visit, example(["/b"], step_events=["help"])]))
    )

    # Pages; clicks per page; shares of /a and /b; seconds on /a and /b; helps; helps per view of /a.
    np.testing.assert_allclose(totals, [[3, 1 / 3, 2 / 3, 1 / 3, 30, 30, 1, 1 / 2], [0, 1, 0, 0, 0, 0, 1, 0]])


def test_missing_demography_takes_the_mean_the_median_the_mode_and_the_longest_break():
    people = [("20", "school", "north", 100.0), ("30", "degree", "north", 900.0), ("70", "degree", "south", None)]
    rows = [
        example(
            ["/a"], attributes=[f"age={age}", f"education={level}", f"region={region}"], seconds_between_visits=since
        )
        for age, level, region, since in people
    ]
    encoding = encoding_for("demography", crowd(*rows), ordinals={"education": ["none", "school", "degree"]})

    missing = example(["/a"], seconds_between_visits=None)
    usual = example(["/a"], attributes=["age=40", "education=degree", "region=north"], seconds_between_visits=900.0)
    first, second, third = encode(table([missing, usual, rows[0]]), encoding).per_example["demography"]

    assert [one.kind for one in encoding.demography.user] == ["number", "ordinal", "category"]
    np.testing.assert_allclose(first, second)
    assert not np.allclose(first, third)


def test_the_calendar_is_read_from_the_sites_clock():
    sunday = np.array(["2025-03-30T23:59:59"], "datetime64[s]").astype(float)

    assert calendar(sunday).tolist() == [[2, 29, 6, 23]]

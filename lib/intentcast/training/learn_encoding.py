"""Learns vocabularies, limits and scaling from a sample of the training examples."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from intentcast.config.recipe import Recipe
from intentcast.models.encoding import Encoding
from intentcast.models.inputs.demography import Demography
from intentcast.models.inputs.raw import Scaling, Words, log_numbers, parent_indices
from intentcast.models.inputs.sequences import Steps, parent
from intentcast.models.published import published
from intentcast.models.user_code.feature_checks import checked_columns
from intentcast.models.user_code.features import ExtraFeatures
from intentcast.schemas import NUMBERS


def learn_encoding(sample: pa.Table, inputs: Sequence[str], recipe: Recipe, page_views: Sequence[str]) -> Encoding:
    """Return the encoding of `inputs`, learnt from `sample`. `page_views` names the events that are page views."""
    people = sample["person_id"].combine_chunks().dictionary_encode().indices.to_numpy().astype(np.int64)
    steps = Steps.of(sample)

    def vocabulary(words: Words, example_index: np.ndarray, percent: float = 0) -> list[str]:
        # A word that few people have would overfit, and may hold a name or an order number.
        seen_by, seen_in = words.count_distinct(people[example_index]), words.count_distinct(example_index)
        common = [
            w for w in seen_by if seen_by[w] >= recipe.fewest_people and seen_in[w] >= len(sample) * percent / 100
        ]
        return sorted(sorted(common, key=lambda word: (-seen_by[word], word))[: recipe.most_words])

    pages = (
        _with_parents(steps, len(sample) * recipe.rare_page_percent / 100) if recipe.rare_page_percent else steps.pages
    )
    events = vocabulary(steps.events, steps.example_index, recipe.rare_click_percent)
    encoding = Encoding(
        inputs=list(inputs),
        events=sorted({*events, *(set(page_views) & set(steps.events.distinct))}),
        pages=vocabulary(pages, steps.example_index, recipe.rare_page_percent),
        categories=vocabulary(steps.categories, steps.example_index),
        traits=vocabulary(Words.of(sample, "traits"), parent_indices(sample, "traits")) if "traits" in inputs else [],
        numbers=list(NUMBERS),
        number_scaling=Scaling.of(log_numbers(sample, NUMBERS), least_deviation=0.25),
        drop_unknown_events=recipe.rare_click_percent > 0,
        unknown_pages_to_parent=recipe.rare_page_percent > 0,
        length_limit=recipe.length_limit,
        without=list(recipe.without),
        user_code=recipe.code,
        shuffle_seed=recipe.seed if recipe.shuffle_steps else None,
    )
    if recipe.length_limit is None and recipe.length_percentile < 100:
        encoding.length_limit = int(np.ceil(np.percentile(encoding.steps(sample).lengths, recipe.length_percentile)))
    encoding.merging = recipe.merging

    steps = encoding.steps(sample)
    encoding.gap_scaling = Scaling.of(np.log1p(steps.gaps[:, None]))
    if "engineered" in inputs:
        engineered = published("engineered").learn(steps, list(page_views), encoding.pages, encoding.events)
        encoding.engineered = engineered.model_dump()
    if {"demography", "customer"} & set(inputs):
        encoding.demography = Demography.learn(sample, people, recipe.ordinals, recipe.fewest_people)
    if recipe.extra_features:
        columns = checked_columns(recipe.extra_features, recipe.code, sample)
        encoding.extra_features = ExtraFeatures.learn(recipe.extra_features, columns)
    return encoding


def _with_parents(steps: Steps, least: float) -> Words:
    """Return the pages, with each that is in fewer than `least` examples replaced by an ancestor."""
    pages = steps.pages
    # The deepest pages go first, so that a parent's count includes the children that were merged into it.
    for depth in range(max(page.count("/") for page in pages.distinct), 0, -1):
        seen_in = pages.count_distinct(steps.example_index)
        rare = {page: parent(page) for page, count in seen_in.items() if count < least and page.count("/") == depth}
        pages = pages.renamed(lambda page, rare=rare: rare.get(page, page))  # type: ignore[misc]
    return pages

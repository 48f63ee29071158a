"""Fits the rule's four coefficients."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from sklearn.linear_model import LogisticRegression

from intentcast.models.rule import INPUTS, Rule, rule_inputs
from intentcast.schemas import Target


def fit_rule(examples: DataFrame, target: Target) -> Rule:
    """Return the rule fitted to weighted `examples`. Spark bins the inputs first, so the driver's memory is bounded."""

    def rounded(name: str) -> Column:
        return F.expm1(F.round(F.log1p(name), 1)).alias(name)

    names = INPUTS[target]
    groups = examples.groupBy(*map(rounded, names), "label").agg(F.sum("weight").alias("weight")).toArrow()
    groups = groups.sort_by([(name, "ascending") for name in (*names, "label")])
    fitted = LogisticRegression(C=10, max_iter=1000, tol=1e-8).fit(
        rule_inputs(groups, names), groups["label"].to_numpy(), groups["weight"].to_numpy()
    )
    return Rule(inputs=names, intercept=fitted.intercept_[0], weights=tuple(fitted.coef_[0]))

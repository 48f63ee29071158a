import re

from intentcast.campaigns.lift import Arm, Lift
from intentcast.config.site import Monitor
from intentcast.monitoring.findings import Findings
from intentcast.monitoring.model_findings import ModelFindings
from intentcast.monitoring.night import Night, ServedModel, model_key
from intentcast.schemas import Target
from tests.rows import day

SERVED = ServedModel(version=2, model="blend", last_day=day("03-01"), tested_auc=0.85)


def alarms(on):
    return " ".join(ModelFindings(day(on), Monitor(), SERVED, None, {}).alarms())


def test_an_old_model_is_due():
    assert (alarms(on="04-05"), alarms(on="04-06")) == ("", "It has seen no logs of the last 36 days.")


def test_the_level_is_noted_only_where_it_is_not_near_1():
    def notes(level, target=Target.VISITOR):
        served = SERVED.model_copy(update={"level": level, "target": target})
        return " ".join(ModelFindings(day("03-20"), Monitor(), served, None, {}).notes())

    assert notes(0.9) == notes(1.1) == ""
    assert re.match("More people bought .* raised to match: the level is 1.60", notes(1.6))
    assert re.match("Fewer people came back .* lowered to match: the level is 0.70", notes(0.7, Target.CHURN))


def test_a_record_without_targets_or_levels_is_of_the_visitor_model():
    night = Night.model_validate_json('{"served": {"purchase": {"version": 2, "model": "blend"}}}')

    served = night.served[model_key("purchase", Target.VISITOR)]

    assert (served.target, served.level) == (Target.VISITOR, 1)


def test_a_lift_below_the_least_that_matters_is_not_promised_for_tomorrow():
    findings = Findings(day("03-20"), Monitor(), {}, {})
    lift = Lift(Arm(135_000, 5940), Arm(15_000, 600), days=30)

    assert re.fullmatch(r"about 5\d more days to show a lift of 10%", findings.wait(lift))
    small_site = Lift(Arm(12_000, 120), Arm(1400, 12), days=14)
    assert re.fullmatch(
        r"over a year to show a lift of 20%, or about 1\d\d more days for one of 50%", findings.wait(small_site)
    )

"""Intentcast in Airflow 3: each night, weekly retraining, backfill and alerts.

Airflow needs none of Intentcast's packages. Its worker runs the command in Intentcast's own environment.
Create the pool first, or no task is ever scheduled:

airflow pools set intentcast 1 "One writer for the warehouse"

To backfill, give the days after the nights:

airflow backfill create --dag-id intentcast --from-date 2025-03-02 --to-date 2025-03-08T23:59 --max-active-runs 1
"""

import os
from datetime import timedelta

import pendulum
from airflow.providers.smtp.notifications.smtp import SmtpNotifier
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.python import ShortCircuitOperator
from airflow.sdk import DAG
from airflow.timetables.trigger import CronTriggerTimetable

COMMAND = os.environ.get("INTENTCAST_COMMAND", "/srv/intentcast/.venv/bin/intentcast")
SITE = os.environ.get("INTENTCAST_SITE", "/srv/intentcast/site.toml")
ALERTS = os.environ.get("INTENTCAST_ALERTS", "data@example.com")
# As under [logs] in site.toml.
ZONE = os.environ.get("INTENTCAST_ZONE", "UTC")
RETRAIN_ON = pendulum.MONDAY

alert = SmtpNotifier(
    to=ALERTS,
    from_email=ALERTS,
    subject="Intentcast: {{ ti.task_id }} needs you",
    html_content="The last two lines of the task's log say why, and what to do. The run is {{ run_id }}.",
)


def start_of(run):
    return pendulum.instance(run.logical_date or run.run_after).in_timezone(ZONE)


def is_live(dag_run):
    """A backfilled night is history: nobody should be mailed its list, and no model should be trained for it."""
    return dag_run.run_type != "backfill"


def is_retraining_day(dag_run):
    return start_of(dag_run).day_of_week == RETRAIN_ON


def step(name, arguments='--day "$NIGHT"', **options):
    return BashOperator(
        task_id=name,
        bash_command=f'"$COMMAND" {name} -c "$SITE" {arguments}',
        env={"COMMAND": COMMAND, "SITE": SITE, "NIGHT": "{{ start_of(dag_run).subtract(days=1).to_date_string() }}"},
        append_env=True,
        # A warehouse admits one writer. Airflow counts a backfill's runs apart, so only a pool makes them wait too.
        pool="intentcast",
        on_failure_callback=alert,
        **options,
    )


with DAG(
    "intentcast",
    # GA4's daily export typically comes in the afternoon. Move the hour to suit your feed.
    # A bare cron string may mean data intervals, whose logical date is a day earlier.
    schedule=CronTriggerTimetable("0 16 * * *", timezone=ZONE),
    start_date=pendulum.datetime(2025, 1, 1, tz=ZONE),
    catchup=False,
    max_active_runs=1,
    user_defined_macros={"start_of": start_of},
):
    # A night that stops because the logs are late keeps nothing, and is tried again each hour until 23:00.
    nightly = step("nightly", retries=int(os.environ.get("INTENTCAST_RETRIES", 7)), retry_delay=timedelta(hours=1))
    live = ShortCircuitOperator(task_id="is_live", python_callable=is_live)
    weekly = ShortCircuitOperator(task_id="is_retraining_day", python_callable=is_retraining_day)
    # An alarm from `monitor` is mailed, and does not keep the model from being retrained.
    nightly >> live >> step("export") >> [step("monitor"), weekly]
    weekly >> step("train", '--until "$NIGHT"')

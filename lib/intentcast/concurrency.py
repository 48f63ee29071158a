"""Runs independent Spark jobs at the same time."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from pyspark import inheritable_thread_target
from pyspark.sql import SparkSession


def concurrently(*jobs: Callable[[], Any]) -> list[Any]:
    """Return each job's result. If any fails, raise the first such error once all have ended.

    A small job is mostly planning on the driver, during which the executors would otherwise be idle.
    """
    if spark := SparkSession.getActiveSession():
        # The threads keep the caller's job group and tags, by which a platform cancels and attributes its jobs.
        jobs = tuple(inheritable_thread_target(spark)(job) for job in jobs)
    with ThreadPoolExecutor(len(jobs)) as pool:
        futures = [pool.submit(job) for job in jobs]
    return [future.result() for future in futures]

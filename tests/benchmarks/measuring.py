"""How everything is timed, and what a result is."""

import os
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict, dataclass
from importlib import import_module
from statistics import median

import psutil

from intentcast.cli.console import redirected, say


@dataclass
class Result:
    name: str
    ours: float
    peer: float
    unit: str
    target: float
    higher_is_better: bool

    @property
    def ratio(self):
        """For a time that should be so many times as fast, the peer's over ours. Otherwise ours over the peer's."""
        return self.peer / self.ours if self.unit == "s" and self.higher_is_better else self.ours / self.peer

    def as_json(self):
        return asdict(self) | {"ratio": self.ratio}

    def as_row(self):
        met = self.ratio >= self.target if self.higher_is_better else self.ratio <= self.target
        target = f"{'at least' if self.higher_is_better else 'at most'} {self.target:g}"
        amounts = [f"{amount:,.{0 if amount > 500 else 1}f}" for amount in (self.ours, self.peer)]
        return [self.name, *amounts, self.unit, f"{self.ratio:.2f}", target, "met" if met else "missed"]


def in_process(name, work, repeats):
    with redirected(work / f"{name}.log"):
        return import_module(f"tests.benchmarks.{name}").measure(work, repeats)


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def medians(repeats, warm_up=False, **contenders):
    """Each contender returns its own measure. They take turns, so that a slow spell of the machine hits them alike."""
    rounds = [{name: one() for name, one in contenders.items()} for _ in range(repeats + warm_up)][warm_up:]
    for name in contenders:
        say(f"  {name}: {', '.join(f'{one[name]:,.1f}' for one in rounds)}")
    return {name: median(one[name] for one in rounds) for name in contenders}


def command(folder, *arguments, code=None):
    """Run `intentcast` as a user would, or the one in `code`. Returns its seconds, and its peak megabytes by role."""
    env = os.environ | ({"PYTHONPATH": str(code)} if code else {})
    began, peaks = time.perf_counter(), defaultdict(float)
    driver = psutil.Popen([sys.executable, "-m", "intentcast", *map(str, arguments)], cwd=folder, env=env)
    while driver.poll() is None:
        with suppress(psutil.Error):
            now = defaultdict(float)
            for process in (driver, *driver.children(recursive=True)):
                now[_role(process, driver)] += process.memory_info().rss / 2**20
            for role, size in (*now.items(), ("all", sum(now.values()))):
                peaks[role] = max(peaks[role], size)
        with suppress(psutil.TimeoutExpired):
            driver.wait(0.25)
    if driver.returncode:
        raise subprocess.CalledProcessError(driver.returncode, arguments)
    return time.perf_counter() - began, peaks


def _role(process, driver):
    if process.pid == driver.pid:
        return "driver"
    if process.name() == "java":
        return "JVM"
    return "trainer" if process.cmdline()[2:4] == ["intentcast", "fit"] else "workers"

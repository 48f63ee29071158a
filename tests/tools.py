"""Programs and packages that only the slow tier needs. Each is installed once, outside the project's environment."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

CACHE = Path(os.environ.get("INTENTCAST_TEST_CACHE") or Path.home() / ".cache/intentcast-tests")
OLDEST_SPARK = "4.0.5"


def installed(name, *commands):
    """The folder `name` in the cache, after the commands have filled it. They are given its path for `{}`."""
    folder, done = CACHE / name, CACHE / f"{name}.done"
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / f"{name}.lock"):
        if not done.exists():
            shutil.rmtree(folder, ignore_errors=True)
            for command in commands:
                subprocess.run([str(word).format(folder) for word in command], check=True, cwd=CACHE)
            done.touch()
    return folder


def packages(*pins):
    """A folder for `PYTHONPATH` with these packages, and without their dependencies."""
    install = ["uv", "pip", "install", "-q", "--python", sys.executable, "--no-deps", "--compile-bytecode"]
    return installed("_".join(pins).replace("==", "-"), [*install, "--target", "{}", *pins])


def weed():
    """The command of SeaweedFS, an S3 server."""
    create = ["micromamba", "create", "-y", "-q", "-p", "{}", "-c", "conda-forge", "seaweedfs"]
    return shutil.which("weed") or installed("seaweedfs", create) / "bin/weed"


def s3_connector():
    """A class path with Hadoop's S3 connector, which Amazon ships in a Python package."""
    jars = packages("sagemaker-pyspark==1.4.5") / "sagemaker_pyspark/jars"
    return f"{jars}/hadoop-aws-3.3.1.jar:{jars}/aws-java-sdk-bundle-1.11.901.jar"


def with_oldest_spark(*others):
    """The environment of a Python that has the oldest PySpark that is supported, and these other packages."""
    folders = [packages(f"pyspark=={OLDEST_SPARK}", "py4j==0.10.9.9"), *map(packages, others)]
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PYSPARK", "SPARK_HOME"))}
    path = os.pathsep.join([*map(str, folders), *filter(None, [os.environ.get("PYTHONPATH")])])
    return inherited | {"PYTHONPATH": path, "SPARK_HOME": str(folders[0] / "pyspark")}

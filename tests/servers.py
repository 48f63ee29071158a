"""Real Spark servers on loopback, whose Python has the product's dependencies but not the product."""

import os
import socket
import subprocess
import sysconfig
import time
import venv
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pyspark

SPARK_HOME = Path(pyspark.__file__).parent


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def python_without_the_product(folder):
    venv.create(folder, symlinks=True)
    # Python does not follow the .pth files of a folder that is added this way, and one of those leads to the checkout.
    Path(next(folder.glob("lib/*/site-packages")), "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    python = folder / "bin/python"
    assert subprocess.run([python, "-c", "import intentcast"], env={}, capture_output=True).returncode
    return python


def environment(python):
    own = {
        "SPARK_HOME": SPARK_HOME,
        "SPARK_SCALA_VERSION": "2.13",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_PYTHON": python,
    }
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PYSPARK", "PYTHONPATH"))}
    return inherited | {name: str(value) for name, value in own.items()}


@contextmanager
def serving(command, log, ready, env):
    """Run a server in the folder of its log, from when that says `ready`."""
    with log.open("w") as output:
        server = psutil.Popen(list(map(str, command)), stdout=output, stderr=output, env=env, cwd=log.parent)
    try:
        deadline = time.monotonic() + 180
        while ready not in log.read_text():
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield server
    finally:
        with suppress(psutil.NoSuchProcess):
            for process in (*server.children(recursive=True), server):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        server.wait()


@contextmanager
def standalone_cluster(folder, env, hidden=None):
    """Yield the URL of a master with two workers. To them the folder `hidden` is empty, as on another machine."""
    launcher, port, listening = SPARK_HOME / "bin/spark-class", free_port(), ["--host", "127.0.0.1", "--webui-port", 0]
    url, hiding = f"spark://127.0.0.1:{port}", []
    if hidden:
        hiding = [
            "unshare",
            "--map-root-user",
            "--mount",
            "sh",
            "-c",
            'mount -t tmpfs -o ro none "$0" && exec "$@"',
            hidden,
        ]
    with ExitStack() as servers:
        master = [launcher, "org.apache.spark.deploy.master.Master", *listening, "--port", port]
        no_rest = {"SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false"}
        servers.enter_context(serving(master, folder / "master.log", "ALIVE", env | no_rest))
        for name in ("one", "other"):
            worker = [*hiding, launcher, "org.apache.spark.deploy.worker.Worker", *listening]
            worker += ["-c", 1, "-m", "2g", "-d", folder / name, url]
            servers.enter_context(serving(worker, folder / f"{name}.log", "Successfully registered", env))
        yield url

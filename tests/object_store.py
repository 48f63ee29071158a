"""A real S3 server on loopback. Every client is given its endpoint and keys, so that none asks a metadata address."""

import json
import os
import signal
from contextlib import contextmanager
from uuid import uuid4

import s3fs

from tests import tools
from tests.servers import free_port, serving

KEY, SECRET = "key-of-the-tests", "secret-of-the-tests"


class ObjectStore:
    def __init__(self, port):
        endpoint, self.process = f"http://127.0.0.1:{port}", None
        self.environment = {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": "us-east-1",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self.files = s3fs.S3FileSystem(
            key=KEY,
            secret=SECRET,
            endpoint_url=endpoint,
            client_kwargs={"region_name": "us-east-1"},
            config_kwargs={"read_timeout": 60},
            use_listings_cache=False,
        )

    @property
    def spark_properties(self):
        """Spark takes the keys from the environment. This old connector needs plain numbers for durations."""
        connector = {
            "endpoint": self.environment["AWS_ENDPOINT_URL"],
            "endpoint.region": "us-east-1",
            "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
            "path.style.access": "true",
            "threads.keepalivetime": "60",
            "connection.establish.timeout": "30000",
            "connection.timeout": "200000",
            "multipart.purge.age": "86400",
        }
        jars = {f"spark.{side}.extraClassPath": tools.s3_connector() for side in ("driver", "executor")}
        return jars | {f"spark.hadoop.fs.s3a.{name}": value for name, value in connector.items()}

    def new_bucket(self):
        name = f"shop-{uuid4().hex[:8]}"
        self.files.mkdir(name)
        # A young server takes up to 20 seconds to give a bucket its first volume, which is too long for other clients.
        self.files.pipe_file(f"{name}/first", b"x" * 10_000)
        self.files.rm_file(f"{name}/first")
        return f"s3://{name}"

    def upload(self, folder, uri):
        paths = [path for path in folder.rglob("*") if path.is_file()]
        self.files.pipe({f"{uri}/{path.relative_to(folder)}": path.read_bytes() for path in paths})

    def download(self, uri, folder):
        """Copy every object below `uri` into `folder`, and return that."""
        for name in self.files.find(uri):
            if not name.endswith("/"):
                path = folder / name.removeprefix(uri.removeprefix("s3://") + "/")
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(self.files.cat_file(name))
        return folder

    @contextmanager
    def frozen(self):
        """The server accepts connections, and answers none."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)


@contextmanager
def object_store(folder):
    ports = {name: free_port() for name in ("master", "volume", "filer", "s3")}
    keys = [{"accessKey": KEY, "secretKey": SECRET}]
    rights = {"name": "tests", "credentials": keys, "actions": ["Admin", "Read", "List", "Write"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [rights]}))
    command = [tools.weed(), "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"]
    command += ["-master.telemetry=false", "-master.volumeSizeLimitMB=200", "-volume.max=500"]
    command += [f"-s3.config={folder / 's3.json'}", "-s3.port.iceberg=0"]
    for name, port in ports.items():
        command += [f"-{name}.port={port}", f"-{name}.port.grpc={free_port()}"]
    store = ObjectStore(ports["s3"])
    with serving(command, folder / "weed.log", "Start Seaweed S3 API Server", os.environ) as store.process:
        store.new_bucket()
        yield store

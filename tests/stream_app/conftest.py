import json
import socket
import subprocess
import uuid

import pytest

from stream_app.local.children import Child
from stream_app.local.install import install_package
from stream_app.local.servers import LOOPBACK, free_port
from tests.deployment import eventually, running

SECRET = "hunter2-hunter2"


@pytest.fixture
def s3(tmp_path, monkeypatch):
    keys = {"accessKey": "me", "secretKey": SECRET}
    identity = {"name": "me", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
    (config := tmp_path / "s3.json").write_text(json.dumps({"identities": [identity]}))
    parts = [
        f"{part}.port{kind}"
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    ]
    ports = {name: free_port() for name in parts}
    options = {"dir": tmp_path, "ip": LOOPBACK, "ip.bind": LOOPBACK, "s3.config": config, **ports}
    options |= {"s3.port.iceberg": 0, "master.telemetry": "false", "master.volumeSizeLimitMB": 16}
    options |= {"master.raftHashicorp": "true", "master.electionTimeout": "500ms", "volume.max": 20}
    weed = install_package("seaweedfs >=4.18") / "weed"
    command = [weed, "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]
    variables = {"ACCESS_KEY_ID": "me", "SECRET_ACCESS_KEY": SECRET, "ALLOW_HTTP": "true"}
    variables["ENDPOINT_URL"] = f"http://{LOOPBACK}:{ports['s3.port']}"
    with running(Child("SeaweedFS", command, tmp_path / "weed.log", "S3 API Server")):
        eventually(lambda: socket.socket().connect_ex((LOOPBACK, ports["s3.port"])), 0)
        master = f"-master={LOOPBACK}:{ports['master.port']}.{ports['master.port.grpc']}"
        bucket = f"b{uuid.uuid4().hex[:8]}"
        subprocess.run(
            [weed, "shell", master],
            input=f"s3.bucket.create -name {bucket}".encode() + b"\n",
            check=True,
            timeout=60,
            capture_output=True,
        )
        for name, value in variables.items():
            monkeypatch.setenv(f"AWS_{name}", value)
        yield f"s3://{bucket}/some/prefix"

import json
import secrets
import subprocess
from contextlib import closing

import pytest

from support.network import Network, tool, wait_for


@pytest.fixture(scope="module")
def network():
    with closing(Network()) as network:
        yield network


@pytest.fixture(scope="module")
def s3(network, tmp_path_factory):
    """Starts SeaweedFS on a machine of its own. Gives the variables that reach its bucket `data`."""
    folder, machine = tmp_path_factory.mktemp("s3"), network.add_machine()
    keys = {"accessKey": secrets.token_hex(8), "secretKey": secrets.token_hex(16)}
    user = {"name": "test", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "users.json").write_text(json.dumps({"identities": [user]}))
    machine.env = {"HOME": str(folder), "TMPDIR": str(folder)}
    with (folder / "log").open("w") as log:
        machine.start(
            tool("weed"), "server", f"-dir={folder}", f"-ip={machine.address}", "-s3",
            f"-s3.config={folder}/users.json", "-master.telemetry=false", "-volume.max=50",
            "-master.volumeSizeLimitMB=256", "-volume.minFreeSpace=0",
            stdout=log, stderr=subprocess.STDOUT,
        )  # fmt: skip
    wait_for(lambda: ":8333" in machine.run("ss", "-ltn").stdout)
    create = (
        f"echo s3.bucket.create -name data | {tool('weed')} shell -master={machine.address}:9333"
    )
    wait_for(lambda: "created" in machine.run("sh", "-c", create, check=False).stdout)
    return {
        "AWS_ENDPOINT_URL": f"http://{machine.address}:8333",
        "AWS_ACCESS_KEY_ID": keys["accessKey"],
        "AWS_SECRET_ACCESS_KEY": keys["secretKey"],
    }

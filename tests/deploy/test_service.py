"""The HTTP service of deploy/: its definitions are validated, and its command is run on a cluster."""

import json
import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from shardrank.shard.kernels.jit import cache_folder
from support import ROOT, folder_of, ranking
from support.network import Network, tool, wait_for
from support.service import DOCUMENTS, TOKEN

DEPLOY = ROOT / "deploy"
DEPLOYMENT, SERVICE = yaml.safe_load_all((DEPLOY / "serve.yaml").read_text())
(CONTAINER,) = DEPLOYMENT["spec"]["template"]["spec"]["containers"]


def test_the_pod_joins_the_ray_cluster_and_the_service_finds_the_pod():
    cluster = yaml.safe_load((DEPLOY / "raycluster.yaml").read_text())
    name, env = cluster["metadata"]["name"], {entry["name"]: entry for entry in CONTAINER["env"]}
    assert env["RAY_ADDRESS"]["value"] == f"{name}-head-svc:6379"
    assert env["RAY_AUTH_TOKEN"]["valueFrom"]["secretKeyRef"]["name"] == name
    (head,) = cluster["spec"]["headGroupSpec"]["template"]["spec"]["containers"]
    assert (CONTAINER["image"], CONTAINER["envFrom"]) == (head["image"], head["envFrom"])
    assert SERVICE["spec"]["selector"] == DEPLOYMENT["spec"]["template"]["metadata"]["labels"]


@pytest.mark.slow
def test_compose_needs_a_token_and_publishes_on_loopback_only():
    command = [tool("docker-compose"), "-f", "compose.yaml", "-f", "compose.serve.yaml"]
    command += ["config", "--format=json"]
    env = {"SHARDRANK_INDEX": "papers"}
    refused = subprocess.run(command, cwd=DEPLOY, env=env, capture_output=True, text=True)
    assert refused.returncode and "SHARDRANK_API_TOKEN" in refused.stderr
    printed = subprocess.check_output(command, cwd=DEPLOY, env=env | {"SHARDRANK_API_TOKEN": TOKEN})
    service = json.loads(printed)["services"]["serve"]
    assert [port["host_ip"] for port in service["ports"]] == ["127.0.0.1"]
    words = [word.replace("$$", "$") for word in service["command"]]
    assert [word.replace("$(hostname -i)", "$NODE_IP") for word in words] == CONTAINER["command"]


@pytest.mark.slow
def test_the_command_serves_a_cluster_to_another_machine(build, tmp_path):
    index = build(DOCUMENTS, shards=2)
    env = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "HOME": str(tmp_path),
        "NUMBA_CACHE_DIR": str(cache_folder().parents[1]),
        "PYTHONUNBUFFERED": "1",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN_PATH": str(tmp_path / "token"),
        "RAY_TMPDIR": "/run",
        "RAY_USAGE_STATS_ENABLED": "0",
    }

    def start(machine, command, ready):
        machine.run("mount", "-t", "tmpfs", "tmpfs", "/run")
        with (log := tmp_path / machine.address).open("w") as file:
            process = machine.start(*command, env=env, stdout=file, stderr=file)
        wait_for(lambda: ready in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        return process

    with closing(Network()) as network:
        head, pod = network.add_machine(), network.add_machine()
        node = [DEPLOY / "start-node", "head", head.address, "--object-store-memory=100000000"]
        start(head, node, "Ray runtime started")
        env |= {"RAY_ADDRESS": f"{head.address}:6379", "NODE_IP": pod.address}
        env |= {"SHARDRANK_INDEX": str(folder_of(index)), "SHARDRANK_API_TOKEN": TOKEN}
        server = start(pod, CONTAINER["command"], "Serving")

        def get(path, token=TOKEN):
            script = "import httpx, sys; print(httpx.get(sys.argv[1], "
            script += "headers={'Authorization': 'Bearer ' + sys.argv[2]}).text)"
            url = f"http://{pod.address}:8000{path}"
            return json.loads(head.run(sys.executable, "-c", script, url, token).stdout)

        hits = get("/search?q=tidal")["hits"]
        assert [(hit["id"], hit["score"]) for hit in hits] == ranking(index.search("tidal"))
        assert get("/search?q=tidal", "wrong")["field"] == "Authorization"
        assert get(CONTAINER["readinessProbe"]["httpGet"]["path"], "none") == {"status": "ready"}
        nodes = [replica["node"].split("/")[0] for replica in get("/status")["replicas"]]
        assert len(nodes) == 4 and head.address in nodes
        server.terminate()
        assert server.wait(60) == 0

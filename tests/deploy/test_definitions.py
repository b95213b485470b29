"""The files of deploy/ that need a container engine or Kubernetes to run are validated instead."""

import json
import os
import subprocess

import jsonschema
import pytest
import ray
import yaml

from support import DATA, ROOT, needs_data
from support.network import tool

DEPLOY = ROOT / "deploy"


@pytest.mark.slow
def test_compose_has_a_head_two_workers_and_a_shared_volume():
    command = [tool("docker-compose"), "-f", DEPLOY / "compose.yaml", "config", "--format=json"]
    services = json.loads(subprocess.check_output(command))["services"]
    assert sorted(services) == ["head", "worker-1", "worker-2"]
    for service in services.values():
        assert "ports" not in service
        assert ("data", "/data") in [(v["source"], v["target"]) for v in service["volumes"]]


def closed(schema):
    """Kubernetes drops a misspelt key in silence. Here it should be an error."""
    if not isinstance(schema, dict):
        return schema
    extra = {"additionalProperties": False} if "properties" in schema and "type" in schema else {}
    return extra | {key: closed(value) for key, value in schema.items()}


@needs_data
def test_the_ray_cluster_fits_kuberays_schema():
    cluster = yaml.safe_load((DEPLOY / "raycluster.yaml").read_text())
    schema = json.loads((DATA / "formats/raycluster-v1.schema.json").read_text())
    jsonschema.validate(cluster, closed(schema))
    assert cluster["spec"]["authOptions"] == {"mode": "token"}
    assert cluster["spec"]["rayVersion"].split(".")[:2] == ray.__version__.split(".")[:2]


def test_the_image_copies_files_that_exist_and_does_not_run_as_root():
    lines = [line.split() for line in (DEPLOY / "Dockerfile").read_text().splitlines() if line]
    copied = [w for line in lines if line[0] == "COPY" and line[1][0] != "-" for w in line[1:-1]]
    assert copied and all((ROOT / name).exists() for name in copied)
    assert [line[1] for line in lines if line[0] == "USER"] == ["1000"]


@pytest.fixture
def start_node(tmp_path):
    """Runs the script with a `ray` that only prints what it is given."""
    (tmp_path / "ray").write_text('#!/bin/sh\necho "$@"; env\n')
    (tmp_path / "ray").chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.defpath}", "HOME": str(tmp_path)}
    return lambda *arguments: subprocess.run(
        [DEPLOY / "start-node", *arguments], env=env, capture_output=True, text=True
    )


def test_a_head_makes_a_private_token_and_reports_no_usage(start_node, tmp_path):
    output = start_node("head", "127.0.0.1").stdout
    assert "RAY_AUTH_MODE=token" in output and "RAY_USAGE_STATS_REPORT_URL=off" in output
    token = tmp_path / ".ray/auth_token"
    assert token.stat().st_mode & 0o777 == 0o600 and len(first := token.read_text()) == 64
    assert "--address=127.0.0.1:6379" in start_node("worker", "127.0.0.1", "127.0.0.1").stdout
    start_node("head", "127.0.0.1")
    assert token.read_text() == first
    token.chmod(0o644)
    assert "chmod 600" in start_node("head", "127.0.0.1").stderr


def test_a_worker_needs_the_token_and_the_head(start_node):
    assert "copy it from the head" in start_node("worker", "127.0.0.1", "127.0.0.1").stderr
    assert start_node("worker", "127.0.0.1").returncode == 2

import subprocess
import sys

import pytest


@pytest.mark.slow
def test_generated_requests_get_no_server_error_and_only_described_replies(client, tmp_path):
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{client.base_url}/openapi.json"]
    command += ["--checks", checks, "--seed=1", "--max-examples=60", "--no-color"]
    command += ["--phases=examples,coverage,fuzzing", "--suppress-health-check=all"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    metrics = client.get("/metrics").text
    assert 'route="/search/batch",status="200"' in metrics
    assert 'route="/documents",status="400"' in metrics
    assert 'status="5' not in metrics

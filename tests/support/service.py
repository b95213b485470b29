"""What tests of the HTTP service share."""

import re
import subprocess
import time
from contextlib import contextmanager

import httpx

from . import COMMAND

TOKEN = "a-token-for-these-tests"
# With range routing on two shards, "tidal" is rare on the first and common on the second.
DOCUMENTS = [
    {"id": "007", "title": "Tidal barrages", "text": "tidal range drives the turbines"},
    {"id": "7", "title": "Solar farms", "text": "power from panels"},
    {"id": "a/b c", "title": "Wind", "text": "power from the wind, on land and at sea"},
    {"id": "coal", "title": "Coal", "text": "power from coal"},
    {"id": "pools", "title": "Rock pools", "text": "tidal pools"},
    {"id": "flats", "title": "Mud flats", "text": "tidal flats feed wading birds"},
    {"id": "markup", "title": "<script>window.ran = 1</script>", "text": "tidal <img src=x> bore"},
    {"id": "grid", "title": "The grid", "text": "power lines carry it far over the hills"},
]


def client_for(url):
    return httpx.Client(base_url=url, trust_env=False, timeout=120)


@contextmanager
def serving(folder, *arguments):
    """The command in a process of its own, and a client for it."""
    command = [*COMMAND, "serve", str(folder), "--port=0", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = ""
            while not (url := re.search(r"http://\S+", said)):
                line = process.stderr.readline()
                assert line, said
                said += line
            with client_for(url[0]) as client:
                yield process, client
        finally:
            process.terminate()


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def metric(client, name):
    return float(re.search(rf"^{re.escape(name)} (.*)", client.get("/metrics").text, re.M)[1])


def refusal(response):
    assert response.headers["content-type"] == "application/json"
    assert response.json()["error"]
    return response.status_code, response.json()["field"]

from contextlib import ExitStack

import pytest

from shardrank.cluster.service.server import serve
from support.service import DOCUMENTS, client_for


@pytest.fixture(autouse=True)
def no_token_of_the_developer(monkeypatch):
    monkeypatch.delenv("SHARDRANK_API_TOKEN", raising=False)


@pytest.fixture
def index(build):
    return build(DOCUMENTS, shards=2, route="range")


@pytest.fixture
def start(build):
    """Starts real servers on loopback, and returns a client for each."""
    with ExitStack() as running:

        def start(index, **options):
            service = running.enter_context(serve(index, wait=False, port=0, **options))
            return running.enter_context(client_for(service.url))

        yield start


@pytest.fixture
def client(start, index):
    return start(index, writable=True)

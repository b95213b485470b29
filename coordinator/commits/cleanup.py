"""Which files can go? The order of the steps is what makes this safe beside other processes."""

import re

from ...shard.storage import Storage
from .leases import LEASE_NAME, LEASE_SECONDS, Lease
from .manifest import (
    COMMITS,
    LEASES,
    SCRATCH,
    SEGMENTS,
    commit_name,
    latest_commit,
    read_commit,
)

GRACE_SECONDS = 60.0
# Only names of this form are ever deleted. The first part is the id of the writer that made it.
OUR_FILE = re.compile(rf"({SEGMENTS}|{SCRATCH})/(?P<holder>[0-9a-f]{{16}})-[0-9a-f]{{12}}\.\w+")


def collect_garbage(storage: Storage, own: Lease) -> None:
    storage.touch(own.name)
    now = storage.stat(own.name).st_mtime  # The storage's clock, since machines disagree.

    def is_older(name: str, seconds: float) -> bool:
        try:
            return now - storage.stat(name).st_mtime >= seconds
        except FileNotFoundError:
            return False

    # Listed before the leases, so that the writer of any of these has taken its lease by then.
    files = _our_files(storage, SEGMENTS) | _our_files(storage, SCRATCH)
    for name in storage.names(LEASES):
        if LEASE_NAME.fullmatch(name) and name != own.name and is_older(name, LEASE_SECONDS):
            storage.delete(name)
    # A writer drafts its commit, checks its lease and then publishes the draft. So once the lease
    # and the drafts are gone, it either has published, and we will see that, or never can.
    scratch = _our_files(storage, SCRATCH)
    holders = {lease["holder"] for lease in _leases(storage)}
    for name, holder in scratch.items():
        if holder not in holders and name.endswith(".draft"):
            storage.delete(name)

    newest = latest_commit(storage)
    storage.sync(COMMITS)  # Or a power cut could bring back a commit whose files we delete.
    # Listed after the newest commit was read: a reader leases a commit only while it is the newest.
    leased = {int(lease["commit"]) for lease in _leases(storage)} - {0}
    needed = newest.files
    for number in leased:
        if commit := storage.exists(commit_name(number)) and read_commit(storage, number):
            needed |= commit.files
    for name, holder in files.items():
        if name not in needed and holder not in holders and is_older(name, GRACE_SECONDS):
            storage.delete(name)
    _blank_commits(storage, below=min([newest.number, *leased]))


def _our_files(storage: Storage, folder: str) -> dict[str, str]:
    matches = map(OUR_FILE.fullmatch, storage.names(folder))
    return {match[0]: match["holder"] for match in matches if match}


def _leases(storage: Storage) -> list[re.Match[str]]:
    return [match for match in map(LEASE_NAME.fullmatch, storage.names(LEASES)) if match]


def _blank_commits(storage: Storage, below: int) -> None:
    """Oldest first, so that the blank ones form a prefix that nobody has to look at again."""
    first = below
    while storage.exists(name := commit_name(first - 1)) and storage.stat(name).st_size:
        first -= 1
    for number in range(first, below):
        storage.write(commit_name(number), [])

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
RESUMABLE_SECONDS = 24 * 3600.0
# Only names of this form are ever deleted. The first part is the id of the writer that made it.
OUR_FILE = re.compile(rf"({SEGMENTS}|{SCRATCH})/(?P<holder>[0-9a-f]{{16}})-[0-9a-f]{{12}}\.\w+")


def collect_garbage(storage: Storage, own: Lease) -> None:
    storage.touch(own.name)
    now = storage.stat(own.name).modified  # The storage's clock, since machines disagree.

    def is_older(name: str, seconds: float) -> bool:
        try:
            return now - storage.stat(name).modified >= seconds
        except FileNotFoundError:
            return False

    # Listed before the leases, so that the writer of any of these has taken its lease by then.
    files = our_files(storage, SEGMENTS) | our_files(storage, SCRATCH)
    for name in storage.names(LEASES):
        if LEASE_NAME.fullmatch(name) and name != own.name and is_older(name, LEASE_SECONDS):
            storage.delete(name)
    holders = lease_holders(storage)
    # A writer drafts its commit, checks its lease and then publishes. One that has lost its lease
    # since may yet publish, until another commit has taken the number in its draft's name.
    scratch = our_files(storage, SCRATCH)
    newest = latest_commit(storage)
    for name, holder in scratch.items():
        may_publish = name.endswith(".draft") and name > draft_name(holder, newest.number)
        if may_publish or (name.endswith(".receipt") and not is_older(name, RESUMABLE_SECONDS)):
            holders.add(holder)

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


def draft_name(holder: str, number: int) -> str:
    return f"{SCRATCH}/{holder}-{number:012d}.draft"


def lease_holders(storage: Storage) -> set[str]:
    return {lease["holder"] for lease in _leases(storage)}


def our_files(storage: Storage, folder: str) -> dict[str, str]:
    """Each file, and the writer that made it."""
    matches = map(OUR_FILE.fullmatch, storage.names(folder))
    return {match[0]: match["holder"] for match in matches if match}


def _leases(storage: Storage) -> list[re.Match[str]]:
    return [match for match in map(LEASE_NAME.fullmatch, storage.names(LEASES)) if match]


def _blank_commits(storage: Storage, below: int) -> None:
    """Oldest first, so that the blank ones form a prefix that nobody has to look at again."""
    first = below
    while storage.exists(name := commit_name(first - 1)) and storage.stat(name).size:
        first -= 1
    for number in range(first, below):
        storage.write(commit_name(number), [])

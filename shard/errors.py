"""What can go wrong, in words that a user can act on?"""


class ShardrankError(Exception):
    """Base of every error that shardrank raises on purpose. The message is one line."""


class InputError(ShardrankError, ValueError):
    """A document, query, file or option cannot be used."""


class NoSuchDocumentError(InputError):
    def __str__(self) -> str:
        return f"there is no document with the id {', '.join(map(repr, self.args))}"


class NotStoredError(InputError):
    def __str__(self) -> str:
        return "the index does not store {0}; build it with --store {0} or all".format(*self.args)


class DamagedIndexError(ShardrankError):
    """A file of the index is missing or fails its checksum."""


class MissingFileError(DamagedIndexError):
    """A file that a commit names does not exist."""


class ConflictError(ShardrankError):
    """Other processes got in the way of a write, which changed nothing."""


class ShardLostError(ShardrankError):
    """A shard did not answer, even when asked again."""

    def __init__(self, shard: int, cause: str) -> None:
        super().__init__(shard, cause)
        self.shard, self.cause = shard, cause

    def __str__(self) -> str:
        return f"shard {self.shard} is lost: {self.cause}"

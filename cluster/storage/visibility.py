"""Does this node see what the driver sees? Each answer completes a sentence that names the node."""

from collections.abc import Sequence

from ...shard.errors import ShardrankError
from ...shard.storage import Storage
from .locations import as_url, open_binary


def problem_with_index(storage: Storage, witness: str) -> str | None:
    """A file in it shows that a folder of the same name is also the same folder."""
    return problem_with_files([storage.locate(witness)], storage.root)


def problem_with_files(locations: Sequence[str], shown: str | None = None) -> str | None:
    for location in locations:
        try:
            open_binary(location).close()
        except (OSError, ShardrankError) as error:
            remedy = (
                "give every node the same AWS_* variables"
                if as_url(location)
                else "mount it at the same path on every node, or use s3://"
            )
            cause = getattr(error, "strerror", None) or error
            return f"cannot read {shown or location} ({cause}); {remedy}"
    return None

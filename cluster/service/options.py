"""What can be chosen about the service, and what are its limits?"""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from ...shard.errors import InputError
from ...shard.scoring.options import check_whole, option

TOKEN_VARIABLE = "SHARDRANK_API_TOKEN"

MAX_BODY_BYTES = 10 << 20
MAX_HELD_BYTES = 256 << 20  # of all the bodies in flight
BODY_SECONDS = 30.0
MAX_TEXT_LENGTH = 1 << 16  # of a query or an option
MAX_K = 10_000
MAX_BATCH_QUERIES = 1000
MAX_BATCH_HITS = 100_000
MAX_DOCUMENTS = 10_000  # added, deleted or fetched by one request


@dataclass(frozen=True)
class ServeOptions:
    host: str = option("127.0.0.1", "The interface to listen on. Any but loopback needs a token.")
    port: int = option(8000, "The port to listen on; 0 takes a free one.")
    writable: bool = option(False, "Let requests add and delete documents.")
    token_file: str | Path | None = option(
        None, f"A file with the API token. Default: ${TOKEN_VARIABLE}."
    )
    max_requests: int = option(512, "Requests running or queued; more are refused with 429.")

    def __post_init__(self) -> None:
        check_whole("port", self.port, 0, 65535)
        check_whole("max_requests", self.max_requests, 1, 10**9)

    def token(self) -> bytes | None:
        """Never a flag, which every user of the machine could read in the list of processes."""
        if self.token_file is not None:
            source, token = self.token_file, Path(self.token_file).expanduser().read_bytes()
        elif TOKEN_VARIABLE in os.environ:
            source, token = TOKEN_VARIABLE, os.fsencode(os.environ[TOKEN_VARIABLE])
        else:
            return None
        if not re.fullmatch(rb"[!-~]{16,1024}", token.strip()):
            raise InputError(
                f"the token in {source} must be 16 to 1,024 ASCII characters without spaces; "
                "`openssl rand -hex 32` makes one"
            )
        return token.strip()

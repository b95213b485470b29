"""How is a long output written so that it can be resumed, and never looks finished before it is?

Results go to NAME.partial, and NAME.progress says how much of that is whole and on disk. Parquet
cannot be continued, so for it NAME.partial is a journal of Arrow streams, replayed on resuming.
"""

import fcntl
import glob
import json
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from ...shard.errors import InputError

CHECKPOINT_SECONDS = 1.0


def output_path(output: str | os.PathLike[str], *inputs: Any) -> Path:
    """Refuses to replace any of the job's inputs that are files."""
    if not (path := Path(output).expanduser()).exists():
        return path
    for given in filter(lambda given: isinstance(given, str | os.PathLike), inputs):
        name = os.path.expanduser(given)
        for found in [name] if os.path.exists(name) else glob.glob(name, recursive=True):
            if path.samefile(found):
                raise InputError(f"{output} is also an input; choose another name for the output")
    return path


def beside(path: Path, ending: str) -> Path:
    return path.with_name(f"{path.name}.{ending}")


def write_json(path: Path, value: Any) -> None:
    with (draft := beside(path, "draft")).open("w") as file:
        json.dump(value, file, indent=2, default=str)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


class OutputFile:
    def __init__(
        self,
        path: Path,
        schema: pa.Schema | None,
        job: dict[str, Any] | None = None,
        resume: bool = False,
    ) -> None:
        """A `schema` makes it Parquet. Only a `job` that is described can be resumed."""
        self.done = 0  # queries
        self._path, self._schema, self._job, self._resume = path, schema, job, resume
        self._partial, self._progress = beside(path, "partial"), beside(path, "progress")
        self._result = beside(path, "partial-parquet") if schema else self._partial
        self._writer: pq.ParquetWriter | None = None

    def __enter__(self) -> Self:
        if self._path.is_dir():
            raise InputError(f"{self._path} is a folder")
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as cleanup:
            self._file = cleanup.enter_context(self._partial.open("ab"))
            try:
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"another process is writing {self._path}") from None
            size = self._recover() if self._resume and self._progress.exists() else 0
            if not size:
                self._progress.unlink(missing_ok=True)
            self._file.truncate(size)
            self._file.seek(size)
            if self._schema:
                cleanup.callback(self._result.unlink, missing_ok=True)
                # Dictionaries and statistics would take most of the time, and save little space.
                options = {
                    "use_dictionary": False,
                    "write_statistics": self._schema.names[:1],
                    "compression": "zstd",
                }
                self._writer = cleanup.enter_context(
                    pq.ParquetWriter(self._result, self._schema, **options)
                )
                for table in self._journal(size):
                    self._writer.write_table(table)
            self._cleanup, self._due = cleanup.pop_all(), time.monotonic() + CHECKPOINT_SECONDS
        return self

    def write(self, queries: int, part: Any) -> None:
        """A table for Parquet, and otherwise bytes."""
        if self._writer is None:
            self._file.write(part)
        else:
            self._writer.write_table(part)
            if self._job:
                with pa.ipc.new_stream(self._file, part.schema) as journal:
                    journal.write_table(part)
        self.done += queries
        if self._job and time.monotonic() > self._due:
            self._file.flush()
            os.fsync(self._file.fileno())
            write_json(
                self._progress, {"job": self._job, "queries": self.done, "bytes": self._file.tell()}
            )
            self._due = time.monotonic() + CHECKPOINT_SECONDS

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._cleanup:
            if kind is None:
                (self._writer.close if self._writer else self._file.flush)()
                with self._result.open("rb") as finished:
                    os.fsync(finished.fileno())
                self._progress.unlink(missing_ok=True)
                self._result.replace(self._path)
            if not self._progress.exists():
                self._partial.unlink(missing_ok=True)

    def _recover(self) -> int:
        saved, job = json.loads(self._progress.read_text()), self._job or {}
        for name in sorted(saved["job"].keys() | job.keys()):
            if saved["job"].get(name) != job.get(name):
                raise InputError(
                    f"{self._path} was begun with other {name}; run without --resume to start again"
                )
        if self._partial.stat().st_size < saved["bytes"]:
            raise InputError(f"{self._partial} is cut short; run without --resume to start again")
        self.done = saved["queries"]
        return saved["bytes"]

    def _journal(self, size: int) -> Iterator[pa.Table]:
        with pa.OSFile(str(self._partial)) as file:
            while file.tell() < size:
                yield pa.ipc.open_stream(file).read_all()

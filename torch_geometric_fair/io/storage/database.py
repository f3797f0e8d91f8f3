"""A SQLite file with a kind and a format number, for what must outlive a crash."""

import sqlite3
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from torch_geometric_fair.io.storage.private import create_private
from torch_geometric_fair.io.storage.scratch import scratch_folder
from torch_geometric_fair.utils.errors import InputError


class Database:
    """The first transaction makes the file, or brings an older one up to date.

    Args:
        path: ``None`` is in memory.
        kind: What errors call it.
        tag: Four bytes that mark this kind of file.
        formats: For each format from 1, the statements that make it from the one before.
        remedy: What to do about damage. With one, the file is searched for damage when opened.
    """

    def __init__(
        self,
        path: Path | None,
        kind: str,
        tag: bytes,
        formats: Sequence[Sequence[str]],
        remedy: str = "",
    ) -> None:
        self._remedy, self._refuses_damage = remedy, bool(remedy)
        self._path = path
        self._kind = kind
        self._tag = int.from_bytes(tag)
        self._formats = formats
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None

    @property
    def exists(self) -> bool:
        return self._connection is not None or bool(self._path and self._path.exists())

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Holds the write lock from the start, so that two checks cannot both pass."""
        try:
            with self._lock:
                self._connection = self._connection or self._connect()
                with self._connection:
                    self._connection.execute("BEGIN IMMEDIATE")
                    yield self._connection
        except sqlite3.Error as error:
            is_damage = type(error) is sqlite3.DatabaseError and self._remedy
            remedy = f". {self._remedy}" if is_damage else ""
            message = f"the {self._kind} {self._path} cannot be used: {error}{remedy}"
            raise InputError(message) from error

    def _connect(self) -> sqlite3.Connection:
        if self._path is None:
            return self._open(":memory:")
        if not self._path.exists():
            self._create(self._path)
        elif self._refuses_damage and self._path.stat().st_size == 0:
            raise sqlite3.DatabaseError("it has been cut to nothing")
        return self._open(self._path)

    def _create(self, path: Path) -> None:
        """It appears whole or not at all, so an empty file is always damage."""
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock")), scratch_folder(path.parent) as scratch:
            if not path.exists():
                self._open(create_private(scratch / path.name)).close()
                (scratch / path.name).replace(path)

    def _open(self, path: Path | str) -> sqlite3.Connection:
        database = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
        weakref.finalize(self, database.close)
        # Unlike FULL, this also syncs the folder, without which a power cut may undo a commit.
        database.execute("PRAGMA synchronous = EXTRA")
        database.execute("PRAGMA fullfsync = ON")  # macOS's real flush
        with database:
            database.execute("BEGIN IMMEDIATE")
            if self._refuses_damage and path == self._path:
                _check_whole(database, Path(path))
            self._migrate(database)
        return database

    def _migrate(self, database: sqlite3.Connection) -> None:
        if database.execute("SELECT 1 FROM sqlite_master").fetchone() is None:
            database.execute(f"PRAGMA application_id = {self._tag}")
        if database.execute("PRAGMA application_id").fetchone() != (self._tag,):
            raise InputError(f"{self._path} is another program's database, not a {self._kind}")
        (found,), latest = database.execute("PRAGMA user_version").fetchone(), len(self._formats)
        if found > latest:
            raise InputError(
                f"{self._path} has format {found}, and this version reads up to {latest}"
            )
        for number, statements in enumerate(self._formats[found:], found + 1):
            for statement in (*statements, f"PRAGMA user_version = {number}"):
                database.execute(statement)


def _check_whole(database: sqlite3.Connection, path: Path) -> None:
    """SQLite reads the missing end of a last page as zeros."""
    pages, size = (database.execute(f"PRAGMA page_{x}").fetchone()[0] for x in ("count", "size"))
    if path.stat().st_size < pages * size:
        raise sqlite3.DatabaseError("its end has been cut off")
    if database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
        raise sqlite3.DatabaseError("it is damaged")

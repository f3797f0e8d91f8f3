import math
import sqlite3
import threading
import weakref
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from torch_geometric_fair.privacy.accountant import check_delta, compose
from torch_geometric_fair.utils.checks import check_at_least, check_positive
from torch_geometric_fair.utils.errors import InputError

_FORMAT = 1
_APPLICATION = int.from_bytes(b"pgfl")
_TABLES = (
    "CREATE TABLE owner (name TEXT NOT NULL)",
    """CREATE TABLE charges (
        id INTEGER PRIMARY KEY,
        time TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
        kind TEXT NOT NULL,
        peer TEXT,
        epsilon REAL,
        count INTEGER NOT NULL,
        payload BLOB
    )""",
)
VOTES, SKETCH, VECTORS = "votes", "sketch", "vectors"


class BudgetError(InputError):
    """A release would cost more than the budget has left. Nothing was charged or sent."""


class Charge(NamedTuple):
    kind: str
    peer: str | None
    epsilon: float | None  # of each of the ``count``; None is a release without protection
    number: int


class Ledger:
    """What one owner has released, in SQLite. A charge is on disk before its release is made.

    Nothing is ever refunded. Several threads or processes may share a ledger.

    Args:
        path: The file, which the first charge makes. ``None`` is a ledger in memory, which a
            restart forgets.
        epsilon: The budget, over all peers and runs. ``None`` only keeps count.
        delta: The δ at which votes are composed.
        owner: A name. A file refuses any other than the one that it was made with.
    """

    def __init__(
        self,
        path: str | PathLike[str] | None = None,
        *,
        epsilon: float | None = None,
        delta: float = 1e-5,
        owner: str = "",
    ) -> None:
        if epsilon is not None:
            check_positive(epsilon=epsilon)
        check_delta(delta)
        self.path = None if path is None else Path(path).absolute()
        self.epsilon = epsilon
        self.delta = delta
        self.owner = owner
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self.charges()  # refuses a wrong file now

    @property
    def spent(self) -> float:
        """The ε of everything charged: infinite once anything has left without protection."""
        charges = self.charges()
        unprotected = any(charge.epsilon is None for charge in charges)
        return math.inf if unprotected else self._cost(charges)

    @property
    def spent_on_noise(self) -> float:
        """The ε of the votes and sketches alone, which is what the budget limits."""
        return self._cost(self.charges())

    def charges(self) -> list[Charge]:
        """Summed by kind, peer and ε."""
        if self._is_unmade:
            return []
        with self._transaction() as database:
            return _charges(database)

    def affordable_votes(self, vote_lambda: float, wanted: int) -> int:
        """How many of the ``wanted`` votes the budget still allows."""
        charges = self.charges()
        return bisect_left(
            range(1, wanted + 1),
            True,
            key=lambda n: not self._allows([*charges, Charge(VOTES, None, 2 * vote_lambda, n)]),
        )

    def charge_votes(self, vote_lambda: float, votes: int, peer: str | None = None) -> None:
        """Raises :class:`BudgetError`, or else records the votes for good."""
        check_at_least(1, votes=votes)
        check_vote_lambda(vote_lambda)
        with self._transaction() as database:
            self._insert(database, Charge(VOTES, peer, 2 * vote_lambda, votes))

    def _record_vectors(self, peer: str) -> None:
        with self._transaction() as database:
            self._insert(database, Charge(VECTORS, peer, None, 1))

    def _stored_sketch(self) -> bytes | None:
        if self._is_unmade:
            return None
        with self._transaction() as database:
            return _sketch(database)

    def _store_sketch(self, epsilon: float, payload: bytes) -> bytes:
        """Returns the ledger's one sketch, which is this one unless another came first."""
        with self._transaction() as database:
            if (earlier := _sketch(database)) is not None:
                return earlier
            self._insert(database, Charge(SKETCH, None, epsilon, 1), payload)
        return payload

    def _insert(
        self, database: sqlite3.Connection, charge: Charge, payload: bytes | None = None
    ) -> None:
        if charge.epsilon is not None and self.epsilon is not None:
            charges = _charges(database)
            if not self._allows([*charges, charge]):
                raise BudgetError(
                    f"the budget of ε = {self.epsilon:g} does not cover the {charge.kind}: "
                    f"{self._cost(charges):.3f} is spent in {self.path or 'the ledger'}, and this "
                    f"would make it {self._cost([*charges, charge]):.3f}"
                )
        database.execute(
            "INSERT INTO charges (kind, peer, epsilon, count, payload) VALUES (?, ?, ?, ?, ?)",
            (*charge, payload),
        )

    def _allows(self, charges: list[Charge]) -> bool:
        return self.epsilon is None or self._cost(charges) <= self.epsilon

    def _cost(self, charges: list[Charge]) -> float:
        counts: Counter[float] = Counter()
        for charge in charges:
            if charge.epsilon is not None:
                counts[charge.epsilon] += charge.number
        has_votes = any(charge.kind == VOTES for charge in charges)
        return compose(counts, self.delta if has_votes else 0)

    @property
    def _is_unmade(self) -> bool:
        return self._connection is None and not (self.path and self.path.exists())

    def _connect(self) -> sqlite3.Connection:
        if self.path:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(
            self.path or ":memory:", timeout=60, isolation_level=None, check_same_thread=False
        )
        weakref.finalize(self, database.close)
        # Unlike FULL, this also syncs the folder, without which a power cut may undo a commit.
        database.execute("PRAGMA synchronous = EXTRA")
        with database:
            database.execute("BEGIN IMMEDIATE")
            self._adopt(database, self.owner)
        return database

    def _adopt(self, database: sqlite3.Connection, owner: str) -> None:
        if database.execute("SELECT 1 FROM sqlite_master").fetchone() is None:
            pragmas = f"PRAGMA application_id = {_APPLICATION}", f"PRAGMA user_version = {_FORMAT}"
            for statement in (*_TABLES, *pragmas):
                database.execute(statement)
            database.execute("INSERT INTO owner VALUES (?)", (owner,))
        if database.execute("PRAGMA application_id").fetchone() != (_APPLICATION,):
            raise InputError(f"{self.path} is another program's database, not a ledger")
        (found,) = database.execute("PRAGMA user_version").fetchone()
        if found != _FORMAT:
            raise InputError(f"{self.path} has format {found}, and this version reads {_FORMAT}")
        (name,) = database.execute("SELECT name FROM owner").fetchone()
        if owner and name and name != owner:
            raise InputError(f"{self.path} is the ledger of {name!r}, not of {owner!r}")

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        """Holds the write lock from the start, so that two checks cannot both pass."""
        try:
            with self._lock:
                self._connection = self._connection or self._connect()
                with self._connection:
                    self._connection.execute("BEGIN IMMEDIATE")
                    yield self._connection
        except sqlite3.Error as error:
            raise InputError(f"the ledger {self.path} cannot be used: {error}") from error


def check_vote_lambda(vote_lambda: float) -> None:
    if not vote_lambda > 0:
        raise InputError(f"vote_lambda must be above 0, or inf for no noise; got {vote_lambda!r}")


def _charges(database: sqlite3.Connection) -> list[Charge]:
    query = "SELECT kind, peer, epsilon, SUM(count) FROM charges GROUP BY 1, 2, 3 ORDER BY MIN(id)"
    return [Charge(*row) for row in database.execute(query)]


def _sketch(database: sqlite3.Connection) -> bytes | None:
    row = database.execute("SELECT payload FROM charges WHERE kind = ?", (SKETCH,)).fetchone()
    return None if row is None else row[0]

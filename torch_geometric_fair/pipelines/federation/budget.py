"""Where an owner's spending is kept, so that no accident renews its budget."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from torch_geometric_fair.federated.results.statement import rounded_up
from torch_geometric_fair.pipelines.federation.config import OwnerConfig
from torch_geometric_fair.privacy import Ledger
from torch_geometric_fair.privacy.ledger import absorb, entries_of, watch
from torch_geometric_fair.privacy.witness import AFRESH, Testimony, Witness
from torch_geometric_fair.utils.errors import InputError


@dataclass(frozen=True)
class Books:
    owner: OwnerConfig
    ledger: Path
    witnesses: list[Witness]
    earlier: Path | None = None  # in --out, where earlier releases kept one; it is only read
    has_logged_releases: bool = False  # by a peer's log, which is older than the witnesses

    @classmethod
    def of(cls, owner: OwnerConfig, folder: Path, out: Path) -> "Books":
        state = folder / f"{owner.name}-state"
        witnesses = [Witness(state / "spent.json", may_be_read_only=bool(owner.ledger))]
        if owner.ledger:
            return cls(owner, folder / owner.ledger, witnesses)
        return cls(owner, state / "ledger.sqlite", witnesses, out / owner.name / "ledger.sqlite")

    def open(self) -> Ledger:
        ledger = self._ledger(self.ledger)
        self._take_in(ledger, [self.earlier])
        watch(ledger, self.witnesses)
        return ledger

    def preview(self) -> Ledger:
        """The same in memory, so that nothing is made or charged."""
        self._take_in(ledger := self._ledger(None), [self.ledger, self.earlier])
        return ledger

    def notes(self) -> list[str]:
        written_off = (
            words for each in self.witnesses for words in (each.read() or Testimony()).given_up
        )
        return list(dict.fromkeys(written_off))

    def what_a_reset_gives_up(self) -> Iterator[str]:
        try:
            spent = self.preview().spent
            amount = (
                f"ε = {rounded_up(spent)}" if math.isfinite(spent) else "data without protection"
            )
        except InputError:
            amount = "an unknown amount, as its ledger is lost or damaged"
        name, day = self.owner.name, f"{_now():%Y-%m-%d}"
        yield f"{name} gave up the record of what it had spent until {day}: {amount}."
        yield "Peers keep what they got, so the true ε is that plus all later spending."

    def reset(self) -> list[Path]:
        """Nothing is deleted. Returns where the old files went."""
        words, moved = " ".join(self.what_a_reset_gives_up()), []
        try:
            earlier = self.notes()
        except InputError:
            earlier = []
        for path in filter(None, (self.ledger, self.earlier)):
            aside = path.with_name(f"{path.name}.until-{_now():%Y%m%dT%H%M%S.%f}")
            for ending in ("", "-journal"):
                if Path(f"{path}{ending}").exists():
                    moved.append(Path(f"{path}{ending}").rename(f"{aside}{ending}"))
        for each in self.witnesses:
            each.write(Testimony(given_up=[*earlier, words]))
        return moved

    def _ledger(self, path: Path | None) -> Ledger:
        owner = self.owner
        return Ledger(path, epsilon=owner.epsilon, delta=owner.delta, owner=owner.name)

    def _take_in(self, ledger: Ledger, paths: list[Path | None]) -> None:
        for path in filter(None, paths):
            absorb(ledger, self._ledger(path))
        for each in self.witnesses:
            each.check(entries_of(ledger), self.ledger)
        is_witnessed = any(each.read() for each in self.witnesses)
        if self.has_logged_releases and not is_witnessed and not ledger.charges():
            raise InputError(
                f"the ledger {self.ledger} is missing, but the log shows releases. {AFRESH}"
            )


def _now() -> datetime:
    return datetime.now(UTC)

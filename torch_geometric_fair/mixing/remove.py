"""The one removal: mixing, a check of its own, and the provable removal where that fails."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from torch_geometric_fair.metadata.attributes import Attribute, any_known, check_some_vary
from torch_geometric_fair.metadata.contrasts import FEWEST_ROWS, Contrasts
from torch_geometric_fair.metadata.span import Span
from torch_geometric_fair.metrics.probes.cross_validation import torch_blas_threads
from torch_geometric_fair.mixing import geometry
from torch_geometric_fair.mixing.check import Check
from torch_geometric_fair.mixing.classes import cells_of, joint_classes
from torch_geometric_fair.mixing.nonlinear import ROUNDS, mixed
from torch_geometric_fair.mixing.provable import Wishes, dealt_out
from torch_geometric_fair.mixing.realigned import realigned_if_better
from torch_geometric_fair.mixing.secret import Secret
from torch_geometric_fair.mixing.unknown import guess
from torch_geometric_fair.settings.audit import LIMIT
from torch_geometric_fair.utils.errors import DivergenceError, RemovalWarning
from torch_geometric_fair.utils.stages import announce

_PADDING, _GUESSES, _GUESS_ROUNDS, _GUESS_MARGIN = 4000, 3, 2, 0.03
BLUNTEST = 0.63  # a check that could miss more than this vouches for nothing


@dataclass(frozen=True)
class Removal:
    """What to do, and in a result what was done. Running that again makes the same choice."""

    is_provable: bool = False
    limit: float = LIMIT  # the AUC that mixing may leave
    seed: int = 0
    rounds: int = ROUNDS
    may_go_on: bool = True  # to the provable removal
    left_by_mixing: float | None = None  # the AUC for which it went on; 0.5 if it could not tell

    @classmethod
    def named(
        cls, method: str | None, attributes: list[Attribute], max_auc: float | None, seed: int
    ) -> Self | None:
        """``None`` for another method. It refuses bad attributes now, and not after a training."""
        if method != "none":
            Span(attributes, intercept=True, keep_mean=False)
        if method not in ("nonlinear", "provable"):
            return None
        if any_known(attributes).sum() >= FEWEST_ROWS:
            with warnings.catch_warnings(action="ignore", category=RemovalWarning):
                Contrasts(attributes)
        return cls(method == "provable", LIMIT if max_auc is None else max_auc, seed)

    @torch_blas_threads()
    def __call__(
        self,
        vectors: Tensor,
        attributes: list[Attribute],
        people: Tensor | None = None,
        edges: np.ndarray | None = None,
    ) -> tuple[Tensor, "Removal"]:
        """Only ``people`` move, by default all rows. With ``edges`` they may leave their space."""
        if people is not None and not people.all():
            rows = people.nonzero()[:, 0]
            moved, done = self(vectors[rows], [each.select(rows) for each in attributes])
            return vectors.index_put((rows.to(vectors.device),), moved), done
        check_some_vary(attributes)
        announce("Removing the attribute")
        attributes = [each for each in attributes if len(each.distinct) > 1]
        x = vectors.detach().cpu().to(torch.promote_types(vectors.dtype, torch.float32))
        if not np.isfinite(x.numpy()).all():
            raise DivergenceError("the embeddings hold NaN or infinity; lower the learning rate")
        secret = Secret(self.seed, x.numpy(), *(each.values.numpy() for each in attributes))
        mean, units = x.mean(dim=0), geometry.units(x)
        z, done = (x - mean).div_(units).float().numpy(), replace(self, may_go_on=False)
        if not self.is_provable and (left := self._mix(z, attributes, secret)):
            done = replace(done, is_provable=True, left_by_mixing=left)
        if done.is_provable:
            classes, cells = classes_and_cells(z, attributes, secret)
            wishes = usual = Wishes(z, cells)
            if edges is not None:
                wishes = realigned_if_better(usual, x.numpy(), classes, cells, edges, secret)
            z = dealt_out(wishes, cells, secret)
            if wishes is not usual:
                return torch.from_numpy(z).to(vectors), done
        return torch.from_numpy(z).to(x).mul_(units).add_(mean).to(vectors), done

    def with_warning(self, *arguments: Any) -> Tensor:
        """For callers that have no report in which to say what was done."""
        vectors, done = self(*arguments)
        if done.left_by_mixing:
            warnings.warn(done.reason, RemovalWarning, stacklevel=3)
        return vectors

    @property
    def reason(self) -> str:
        """Why the provable removal ran, if it was not asked for."""
        if self.left_by_mixing is None:
            return ""
        found = f"left an AUC of {self.left_by_mixing:.2f} for its own probes"
        if self.left_by_mixing <= self.limit:
            found += f", too near the limit of {self.limit:g}"
        if self.left_by_mixing == 0.5:
            found = "had too few people to check its result"
        return f"the non-linear removal {found}, so the provable removal took its place"

    def to_dict(self) -> dict[str, Any]:
        method = "provable" if self.is_provable else "nonlinear"
        return {"method": method, "limit": self.limit, "left_by_nonlinear": self.left_by_mixing}

    def _mix(self, z: np.ndarray, attributes: list[Attribute], secret: Secret) -> float | None:
        """In place. Or else it leaves ``z`` alone, and gives the AUC that was left."""
        known = any_known(attributes)
        if known.sum() < FEWEST_ROWS:  # too few to mix, whatever was asked for
            return 0.5
        cleaned = z if all(each.known.all() for each in attributes) else z.copy()
        for attribute in attributes:
            if not attribute.known.all():
                cleaned[~attribute.known.numpy()] = self._unknown_rows(cleaned, attribute, secret)
        rows: Any = slice(None) if known.all() else known.numpy()
        own = [each.select(known) for each in attributes]
        moved, found = mixed(cleaned[rows], own, secret, self.limit, self.rounds, self.may_go_on)
        if self.may_go_on and found.resolution > max(self.limit, BLUNTEST):
            return 0.5
        if self.may_go_on and not found.shows_at_most(self.limit):
            return found.strongest
        z[:], z[rows] = cleaned, moved
        return None

    def _unknown_rows(self, z: np.ndarray, attribute: Attribute, secret: Secret) -> np.ndarray:
        """Some known rows go along, as if they were unknown. They make up the numbers, show what
        is left, and teach the next guess. As teachers they may read below chance, which the
        unknown do not, and which another guess would only make worse."""
        generator, known = secret.generator("unknown"), attribute.known.numpy()
        blank = np.flatnonzero(~known)
        pool = np.append(blank, generator.permutation(np.flatnonzero(known))[:_PADDING])
        guessed, own = guess(z, attribute, generator).select(pool), attribute.select(pool)
        z, padding = z[pool], slice(len(blank), None)
        check = Check([own.select(padding)], generator)
        for number in range(min(_GUESSES, self.rounds)):
            if len(guessed.distinct) < 2:
                break
            draw = secret.part(f"guess {number}")
            with warnings.catch_warnings(action="ignore", category=RemovalWarning):
                moved, _ = mixed(z, [guessed], draw, self.limit, _GUESS_ROUNDS, True)
            left = check(moved[padding]).above_chance()
            if not number and not left.shows_at_most(self.limit + 0.1):
                cells = joint_classes([guessed])
                moved = dealt_out(Wishes(z, cells), cells, draw)
                left = check(moved[padding]).above_chance()
            z = moved
            if left.excess(self.limit - _GUESS_MARGIN) <= 0:
                break
            guessed = guess(z, own, generator)
        return z[: len(blank)]


def classes_and_cells(
    z: np.ndarray, attributes: list[Attribute], secret: Secret
) -> tuple[np.ndarray, np.ndarray]:
    generator = secret.generator("unknown")
    guesses = [each if each.known.all() else guess(z, each, generator) for each in attributes]
    return cells_of(attributes, guesses)

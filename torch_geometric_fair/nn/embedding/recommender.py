import json
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor

from torch_geometric_fair.io.ids import positions
from torch_geometric_fair.io.storage.models import load_model
from torch_geometric_fair.io.storage.weights import open_weights, save_weights
from torch_geometric_fair.metrics.links.offsets import Offsets, lists_with
from torch_geometric_fair.metrics.links.top_targets import dot_products
from torch_geometric_fair.nn.embedding.blur import blurred, history_draws, person_draws
from torch_geometric_fair.nn.embedding.fold_in import summary
from torch_geometric_fair.nn.fairness.fan_filter import FANFilter, filter_from
from torch_geometric_fair.utils.checks import check_at_least, check_index
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.lazy import lazy_property
from torch_geometric_fair.utils.pairs import as_pairs, checked_index

_FORMAT = 3
_TENSORS = ("source_vectors", "target_vectors", "newcomer", "seen", "suggestible")
_FOR_NEW_PEOPLE = ("fold_in", "guess", "guess_offsets", "blur", "blur_keys")
_OPTIONAL = ("groups", "offsets", "balanced_length", *_FOR_NEW_PEOPLE)
_FILTER = "filter."
_ELSEWHERE = "in its .private.safetensors file, which was not at hand when it was loaded"

Ids = Iterable[Any] | str | int | None


@dataclass(frozen=True, eq=False, repr=False)
class Recommender:
    """The model that ``pyg-fair recommend`` saves.

    Its edges, groups, offsets and all that serves new people are private, and so are the targets'
    vectors where each node has a second, uncleaned one. :meth:`save` keeps them in a file of their
    own, without which they load as ``None``.

    Args:
        sources: The sources' ids.
        targets: The targets' ids.
        source_vectors: ``[num_sources, channels]``.
        target_vectors: ``[num_targets, channels]``. A score is a dot product. Without them
            there are no lists.
        newcomer: The vector of a source without an edge.
        seen: An ``edge_index`` of the pairs that are never suggested.
        suggestible: Whether each target may be suggested at all.
        groups: Each source's row of ``offsets``. A newcomer takes the last.
        offsets: ``[2, num_groups, num_targets]``, added to the scores so that the lists do not
            reveal the groups. The first chooses a list's targets, and the second orders them.
        balanced_length: The length of the lists that the offsets were fitted for.
        fold_in: The linear map that :meth:`vector_for` applies to a summary of a history.
        guess: ``[num_targets + 1, num_guesses]``, a linear map from a new person's history to
            guesses about their groups.
        guess_offsets: ``[num_guesses, num_targets]``. Times the guesses, they are added to a new
            person's scores.
        blur: Three rows: a factor and a shift for a new person's filtered vector, and the spread
            of the noise that it gains.
        blur_keys: A secret number for each target. Those of a history seed its noise.
        filter: What cleans a new person's vector.
        recipe: How it was trained, and what was removed, for ``recommend --from``.
    """

    sources: list[str]
    targets: list[str]
    source_vectors: Tensor
    target_vectors: Tensor | None
    newcomer: Tensor
    seen: Tensor | None
    suggestible: Tensor
    groups: Tensor | None = None
    offsets: Tensor | None = None
    balanced_length: Tensor | None = None
    fold_in: Tensor | None = None
    guess: Tensor | None = None
    guess_offsets: Tensor | None = None
    blur: Tensor | None = None
    blur_keys: Tensor | None = None
    filter: FANFilter | None = None
    recipe: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        sizes, channels = (len(self.sources), len(self.targets)), len(self.newcomer)
        shapes = (sizes[0], channels), (sizes[1], channels), (channels,), sizes[1:]
        tensors = self.source_vectors, self.target_vectors, self.newcomer, self.suggestible
        pairs = zip(tensors, shapes, strict=True)
        if any(x is not None and x.shape != shape for x, shape in pairs) or 0 in (*sizes, channels):
            raise InputError("the vectors do not have a row for each id, or one width")
        for ids in (self.sources, self.targets):
            if not all(isinstance(each, str) for each in ids) or len(set(ids)) < len(ids):
                raise InputError("the ids of a side must be different texts")
        if self.seen is not None:
            checked_index("seen", self.seen, sizes)
        if self.offsets is not None:
            groups, length, shape = self.groups, self.balanced_length, self.offsets.shape
            if (
                groups is None
                or length is None
                or (*groups.shape, *shape[2:], shape[0]) != (*sizes, 2)
            ):
                raise InputError("the offsets do not fit the groups, the sources and the targets")
            check_index("groups", groups, shape[1])
            check_index("balanced_length", length.reshape(1) - 1, sizes[1])
        if self.fold_in is not None and self.fold_in.shape != (self.learned + 2, self.learned):
            raise InputError("fold_in does not fit the vectors")
        if self.guess_offsets is not None and (
            self.guess is None
            or self.guess.shape != (sizes[1] + 1, len(self.guess_offsets))
            or self.guess_offsets.shape[1:] != sizes[1:]
        ):
            raise InputError("the guesses and their offsets do not fit the vectors")
        if self.blur is not None and (
            self.blur_keys is None
            or self.blur.shape != (3, self.learned)
            or self.blur_keys.shape != sizes[1:]
        ):
            raise InputError("the blur and its keys do not fit the vectors")

    @property
    def is_one_sided(self) -> bool:
        """Whether the sources and the targets are the same nodes."""
        if self.recipe:
            return bool(self.recipe["one_sided"])
        loops = None if self.seen is None else int((self.seen[0] == self.seen[1]).sum())
        return self.sources == self.targets and loops in (None, len(self.sources))

    @property
    def learned(self) -> int:
        """How many channels were trained. A further one is 1 for a source, and a target's bias."""
        return len(self.newcomer) - ("popularity" in self.recipe)

    def recommend(
        self,
        sources: Ids = None,
        k: int = 20,
        *,
        allow_new: bool = False,
        exclude: Ids = None,
        among: Ids = None,
    ) -> pl.DataFrame:
        """A table of ``source``, ``target``, ``rank`` (from 1) and ``score``. A source that has
        seen nearly all targets gets fewer than ``k`` rows.

        Args:
            sources: Their ids; by default, all.
            k: Suggestions for each source.
            allow_new: Give an unknown id the list of a source without an edge, and not an error.
            exclude: Targets that no list may hold. Unknown ids are passed over, with a warning if
                all are unknown.
            among: The only targets that a list may hold, likewise.
        """
        check_at_least(1, k=k)
        matrix = self._target_matrix
        if self.seen is None:
            warnings.warn(
                f"the lists do not leave out what a source has seen, and are not balanced between "
                f"groups: the edges and offsets are {_ELSEWHERE}",
                stacklevel=2,
            )
        seen = torch.zeros(2, 0, dtype=torch.long) if self.seen is None else self.seen
        known, targets = (pl.Series(ids, dtype=pl.String) for ids in (self.sources, self.targets))
        asked = known if sources is None else pl.Series(_texts(sources), dtype=pl.String)
        rows = positions(asked, known)
        if (rows < 0).any() and not allow_new:
            raise InputError(
                f"{asked[int(rows.argmin())]!r:.80} is no known source; allow_new=True gives it "
                "a newcomer's list"
            )
        vectors = torch.cat([self.source_vectors, self.newcomer[None]]).float().numpy()
        offsets = None
        if self.offsets is not None:
            groups, length = (
                np.append(np.asarray(self.groups), -1),
                np.asarray(self.balanced_length),
            )
            offsets = Offsets(groups, self.offsets.float().numpy(), length.item())
        lists = lists_with(
            offsets,
            dot_products(vectors, matrix),
            rows % len(vectors),
            as_pairs(seen, (len(vectors), len(targets))),
            min(k, len(targets)),
            self._allowed(exclude, among),
        )
        row, place = np.nonzero(lists.targets.numpy() >= 0)
        chosen, scores = (each.numpy()[row, place] for each in lists)
        ends = {"source": asked.gather(row), "target": targets.gather(chosen)}
        return pl.DataFrame(ends | {"rank": place + 1, "score": scores})

    def recommend_for(
        self,
        history: Ids,
        k: int = 20,
        *,
        person: Any = None,
        exclude: Ids = None,
        among: Ids = None,
    ) -> pl.DataFrame:
        """A table of ``target``, ``rank`` and ``score`` for someone whom the model never saw.

        Nothing is trained, and no attribute is needed. The list leaves out the history, which
        would tell on its owner, so after a removal it is balanced by a guess at their groups. The
        report of ``recommend`` says how much such lists still reveal.

        Args:
            history: The ids of the targets that this person likes, as for :meth:`vector_for`.
            k: The length of the list, which is shorter if the targets run out.
            person: Their id, as for :meth:`vector_for`.
            exclude: Targets that it may not hold. Unknown ids are passed over.
            among: The only targets that it may hold, likewise.
        """
        history = _texts(history)
        rows = self._history_rows(history)
        scores = self._target_matrix @ self._vector(rows, person).numpy()
        if rows and self.guess is not None and self.guess_offsets is not None:
            guesses = self.guess[rows].sum(dim=0) / len(rows) ** 0.5 + self.guess[-1]
            scores += guesses.float().numpy() @ self.guess_offsets.float().numpy()
        return self._best(scores, k, self._allowed(exclude, among, history))

    def vector_for(self, history: Ids, *, person: Any = None) -> Tensor:
        """The vector of someone whom the model never saw. A removal filters it, and adds noise.

        Args:
            history: The ids of the targets that this person likes. Those that the model has no
                vector for are skipped, and a warning counts them. With none left the result is
                ``newcomer``, which suggests what is popular.
            person: Any id of theirs, which then always gets the same noise. Without it the history
                seeds the noise, but a history of one or two targets gets new noise in each call.
        """
        return self._vector(self._history_rows(_texts(history)), person)

    def _history_rows(self, history: list[str]) -> list[int]:
        matrix, asked = self._target_matrix, set(history)
        if self.fold_in is None:
            if self.recipe:
                raise InputError(f"this model cannot serve new people: their map is {_ELSEWHERE}")
            raise InputError(
                "this model is too old to serve new people; run recommend --from on it"
            )
        rows = np.array(self._rows(asked), int)
        rows = rows[matrix[rows, : self.learned].any(axis=1)]
        if skipped := len(asked) - len(rows):
            message = (
                f"{skipped:,} of the history's {len(asked):,} targets are unknown, and skipped"
            )
            warnings.warn(message, stacklevel=3)
        return rows.tolist()

    def _vector(self, rows: list[int], person: Any) -> Tensor:
        if not rows or self.fold_in is None:
            return self.newcomer.clone()
        total = self._target_matrix[rows, : self.learned].sum(axis=0, keepdims=True)
        inputs = summary(total, np.array([len(rows)]))[0]
        vector = torch.from_numpy(inputs @ self.fold_in.float().numpy())
        vector = self.filter(vector) if self.filter else vector
        if self.blur is not None and self.blur_keys is not None:
            blur, keys = self.blur.float().numpy(), self.blur_keys.numpy()
            draws = history_draws(keys[rows]) if person is None else person_draws(keys, str(person))
            vector = torch.from_numpy(blurred(vector.numpy(), blur, [draws]))
        return torch.cat([vector, self.newcomer[self.learned :]])

    def similar_items(
        self, target: Any, k: int = 20, *, exclude: Ids = None, among: Ids = None
    ) -> pl.DataFrame:
        """A table of ``target``, ``rank`` and ``score``: the others with the highest cosine.

        The targets' vectors are not cleaned, so on one side these reveal the attribute.

        Args:
            target: Its id.
            k: How many.
            exclude: Targets to leave out. Unknown ids are passed over.
            among: The only targets to choose from, likewise.
        """
        matrix = self._target_matrix[:, : self.learned]
        if not (own := matrix[self._rows(_texts(target))]).any():
            raise InputError(f"the model has no vector for a target {str(target)!r:.80}")
        lengths = np.linalg.norm(matrix, axis=1).clip(min=1e-30) * np.linalg.norm(own)
        allowed = self._allowed(exclude, among, _texts(target))
        return self._best(matrix @ own[0] / lengths, k, allowed)

    def restricted(self, *, exclude: Ids = None, among: Ids = None) -> "Recommender":
        """A copy that suggests fewer targets to everyone, which can be saved.

        Args:
            exclude: Targets to leave out. Unknown ids are passed over.
            among: The only targets to choose from, likewise.
        """
        return replace(self, suggestible=torch.from_numpy(self._allowed(exclude, among)))

    @lazy_property
    def _target_matrix(self) -> np.ndarray:
        if self.target_vectors is None:
            raise InputError(
                "this model cannot make lists: its targets' vectors reveal the attribute, so they "
                f"are {_ELSEWHERE}"
            )
        return self.target_vectors.float().numpy()

    @lazy_property
    def _row_of(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.targets)}

    def _rows(self, ids: Iterable[str]) -> list[int]:
        return sorted(self._row_of[each] for each in ids if each in self._row_of)

    def _allowed(self, exclude: Ids, among: Ids, own: Iterable[str] = ()) -> np.ndarray:
        allowed = np.full(len(self.targets), among is None)
        for name, ids in (("among", _texts(among)), ("exclude", _texts(exclude))):
            allowed[rows := self._rows(ids)] = name == "among"
            if ids and not rows:
                message = f"{name}= has no id of a target; its first is {ids[0]!r:.80}"
                warnings.warn(message, stacklevel=3)
        allowed[self._rows(own)] = False
        return allowed & self.suggestible.bool().numpy()

    def _best(self, scores: np.ndarray, k: int, allowed: np.ndarray) -> pl.DataFrame:
        check_at_least(1, k=k)
        rows = np.flatnonzero(allowed)
        best, places = torch.from_numpy(scores[rows]).topk(min(k, len(rows)))
        ids = pl.Series([self.targets[row] for row in rows[places.numpy()]], dtype=pl.String)
        return pl.DataFrame({"target": ids, "rank": np.arange(len(ids)) + 1, "score": best.numpy()})

    def save(self, path: str | PathLike[str]) -> None:
        """Writes a safetensors file that is safe to pass on, and beside ``model.safetensors`` a
        ``model.private.safetensors`` that only you can open.

        Args:
            path: The file to write.
        """
        tensors = {
            name: x.clone()
            for name in (*_TENSORS, *_OPTIONAL)
            if (x := getattr(self, name)) is not None
        }
        private = {name: tensors.pop(name) for name in self._private_names() if name in tensors}
        private |= self.filter.state_dict(prefix=_FILTER) if self.filter else {}
        names = json.dumps([self.sources, self.targets]).encode()  # too long for the header
        tensors["ids"] = torch.from_numpy(np.frombuffer(names, np.uint8).copy())
        save_weights(path, "recommender", _FORMAT, tensors, self.recipe, private)

    def _private_names(self) -> list[str]:
        """On one side, a node's vector as a target differs only if its other one was cleaned."""
        has_second_vectors = (
            self.recipe.get("one_sided", self.sources == self.targets)
            and self.target_vectors is not None
            and not torch.equal(self.source_vectors, self.target_vectors)
        )
        return ["seen", *_OPTIONAL] + ["target_vectors"] * has_second_vectors

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Recommender":
        """Reads what :meth:`save` wrote, with the private file if that lies beside it.

        Args:
            path: The file to read.
        """
        return load_model(path, "recommender")

    def __repr__(self) -> str:
        return f"Recommender({len(self.sources):,} users, {len(self.targets):,} items)"


def _texts(ids: Ids) -> list[str]:
    if hasattr(ids, "tolist"):  # or a tensor's entries would be written as tensors
        ids = ids.tolist()  # type: ignore[union-attr]
    many = [] if ids is None else [ids] if isinstance(ids, str | int | float) else ids
    # A column of whole numbers turns into floats once it has a gap.
    return [str(int(x) if isinstance(x, float) and x.is_integer() else x) for x in many]


def restored(path: Path, kind: str) -> Recommender:
    with open_weights(path, kind, _FORMAT) as (tensors, recipe):
        sources, targets = json.loads(tensors["ids"].numpy().tobytes())
        found: dict[str, Any] = {"target_vectors": None, "seen": None} | tensors
        fan = {k.removeprefix(_FILTER): v for k, v in tensors.items() if k.startswith(_FILTER)}
        parts: list[Any] = [*(found[name] for name in _TENSORS), *map(found.get, _OPTIONAL)]
        parts += [filter_from(fan) if fan else None, recipe]
        return Recommender(sources, targets, *parts)

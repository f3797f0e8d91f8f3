import json
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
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
from torch_geometric_fair.utils.checks import check_at_least, check_index
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.pairs import as_pairs, checked_index

_FORMAT = 2
_TENSORS = ("source_vectors", "target_vectors", "newcomer", "seen", "suggestible")
_BALANCING = ("groups", "offsets", "balanced_length")
_ELSEWHERE = "in its .private.safetensors file, which was not at hand when it was loaded"


@dataclass(frozen=True, eq=False, repr=False)
class Recommender:
    """The model that ``pyg-fair recommend`` saves.

    Its edges, groups and offsets are private, and so are the targets' vectors where each node has
    a second, uncleaned one. :meth:`save` keeps them in a file of their own, without which they load
    as ``None``.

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

    def recommend(
        self, sources: Sequence[Any] | None = None, k: int = 20, *, allow_new: bool = False
    ) -> pl.DataFrame:
        """A table of ``source``, ``target``, ``rank`` (from 1) and ``score``. A source that has
        seen nearly all targets gets fewer than ``k`` rows.

        Args:
            sources: Their ids; by default, all.
            k: Suggestions for each source.
            allow_new: Give an unknown id the list of a source without an edge, and not an error.
        """
        check_at_least(1, k=k)
        if self.target_vectors is None:
            raise InputError(
                "this model cannot make lists: its targets' vectors reveal the attribute, so they "
                f"are {_ELSEWHERE}"
            )
        if self.seen is None:
            warnings.warn(
                f"the lists do not leave out what a source has seen, and are not balanced between "
                f"groups: the edges and offsets are {_ELSEWHERE}",
                stacklevel=2,
            )
        seen = torch.zeros(2, 0, dtype=torch.long) if self.seen is None else self.seen
        known, targets = (pl.Series(ids, dtype=pl.String) for ids in (self.sources, self.targets))
        wanted = [sources] if isinstance(sources, str | int) else sources
        asked = known if wanted is None else pl.Series(list(map(str, wanted)), dtype=pl.String)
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
            dot_products(vectors, self.target_vectors.float().numpy()),
            rows % len(vectors),
            as_pairs(seen, (len(vectors), len(targets))),
            min(k, len(targets)),
            self.suggestible.bool().numpy(),
        )
        row, place = np.nonzero(lists.targets.numpy() >= 0)
        chosen, scores = (each.numpy()[row, place] for each in lists)
        ends = {"source": asked.gather(row), "target": targets.gather(chosen)}
        return pl.DataFrame(ends | {"rank": place + 1, "score": scores})

    def save(self, path: str | PathLike[str]) -> None:
        """Writes a safetensors file that is safe to pass on, and beside ``model.safetensors`` a
        ``model.private.safetensors`` that only you can open.

        Args:
            path: The file to write.
        """
        tensors = {
            name: x.clone()
            for name in _TENSORS + _BALANCING
            if (x := getattr(self, name)) is not None
        }
        private = {name: tensors.pop(name) for name in self._private_names() if name in tensors}
        names = json.dumps([self.sources, self.targets]).encode()  # too long for the header
        tensors["ids"] = torch.from_numpy(np.frombuffer(names, np.uint8).copy())
        save_weights(path, "recommender", _FORMAT, tensors, {}, private)

    def _private_names(self) -> list[str]:
        """On one side, a node's vector as a target differs only if its other one was cleaned."""
        has_second_vectors = (
            self.sources == self.targets
            and self.target_vectors is not None
            and not torch.equal(self.source_vectors, self.target_vectors)
        )
        return ["seen", *_BALANCING] + ["target_vectors"] * has_second_vectors

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Recommender":
        """Reads what :meth:`save` wrote, with the private file if that lies beside it.

        Args:
            path: The file to read.
        """
        return load_model(path, "recommender")

    def __repr__(self) -> str:
        return f"Recommender({len(self.sources):,} sources, {len(self.targets):,} targets)"


def restored(path: Path, kind: str) -> Recommender:
    with open_weights(path, kind, _FORMAT) as (tensors, _):
        sources, targets = json.loads(tensors["ids"].numpy().tobytes())
        found: dict[str, Any] = {"target_vectors": None, "seen": None} | tensors
        return Recommender(
            sources, targets, *(found[name] for name in _TENSORS), *map(found.get, _BALANCING)
        )

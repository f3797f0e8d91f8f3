"""The route for people whom the model never saw: a map of their history, a filter and offsets."""

import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from torch_geometric_fair.audit.lists.study import ListAuditor, Ranker
from torch_geometric_fair.audit.study import Auditor, Study
from torch_geometric_fair.lightning.core.fitter import Fitter
from torch_geometric_fair.metadata.attributes import Attribute, any_known
from torch_geometric_fair.metrics.links.list_leakage import read_from_lists
from torch_geometric_fair.metrics.links.list_metrics import source_scores
from torch_geometric_fair.metrics.links.top_targets import best_lists, dot_products
from torch_geometric_fair.mixing import geometry
from torch_geometric_fair.mixing.check import Check, Findings
from torch_geometric_fair.mixing.classes import classes_of
from torch_geometric_fair.mixing.guessed_offsets import evening_offsets, guesser, guesses_from
from torch_geometric_fair.mixing.lists import CANDIDATES, readable
from torch_geometric_fair.nn.embedding.fold_in import fitted_map, summaries
from torch_geometric_fair.nn.fairness.fan_filter import FANFilter, affine_weights, filter_from
from torch_geometric_fair.pipelines.recommendation.vectors import Vectors
from torch_geometric_fair.removal import FAN, LEACE
from torch_geometric_fair.reporting.report import Report
from torch_geometric_fair.settings.audit import LIMIT
from torch_geometric_fair.settings.filter import EPOCHS
from torch_geometric_fair.utils.errors import InputError, RemovalWarning
from torch_geometric_fair.utils.pairs import Pairs, row_lengths
from torch_geometric_fair.utils.stages import announce

_HELD_SHARE, _MOST_HELD, _MOST_FITTED, _FEWEST_NEW = 0.25, 2500, 20_000, 500
_PEOPLE_PER_EPOCH = 500  # with fewer, FAN has too little to learn from, and LEACE comes first
_CHECKED, _FEWEST_EPOCHS, _STRONG = (600, 2000), 3, 0.1
_LIMIT = 0.65  # without the attribute, no filter comes as near to chance as the removal


@dataclass
class Newcomers:
    """Some sources are kept from both fits, and stand for new people in the report."""

    versions: list[Vectors]  # the tested and the exported one
    edges: list[Pairs]  # that each was trained on
    width: int  # of the learned channels
    seed: int
    is_new: np.ndarray | None = None  # in an update; an earlier filter never saw these sources
    filter: FANFilter | None = None

    def __post_init__(self) -> None:
        rows = np.flatnonzero(self.versions[0].linked_sources)
        rows = np.random.default_rng([self.seed, 2]).permutation(rows)
        count = min(int(_HELD_SHARE * len(rows)), _MOST_HELD)
        new = 0 if self.is_new is None else int(self.is_new[rows].sum())
        self._are_held_new = new >= _FEWEST_NEW
        if self._are_held_new and self.is_new is not None:
            rows, count = rows[np.argsort(~self.is_new[rows], kind="stable")], min(count, new)
        self._axes = self.width  # in which newcomers' vectors vary
        self._held, self._fitted = rows[:count], rows[count:][:_MOST_FITTED]
        self._maps = [
            fitted_map(self._inputs(n, self._fitted), each.sources[self._fitted, : self.width])
            for n, each in enumerate(self.versions)
        ]
        self._balances: dict[int, tuple[np.ndarray, np.ndarray]] = {}  # weights and offsets

    def parts(self, targets: np.ndarray) -> dict[str, Any]:
        """Those of a ``Recommender`` that has the targets in this order."""
        arrays = {"fold_in": self._maps[-1]}
        if balance := self._balances.get(-1):
            arrays["guess"] = balance[0][np.append(targets, -1)]
            arrays["guess_offsets"] = balance[1][:, targets]
        return {name: torch.from_numpy(x) for name, x in arrays.items()} | {"filter": self.filter}

    def keeps_filter(
        self, earlier: FANFilter | None, attributes: list[Attribute], max_auc: float | None
    ) -> bool:
        """It does if the filter still cleans people whom it never saw."""
        if earlier is not None and self._are_held_new:
            x = torch.from_numpy(self._inputs(-1, self._held) @ self._maps[-1])
            found = self._found(earlier(x), [each.select(self._held) for each in attributes])
            if found.resolution < _LIMIT and found.excess(max(_LIMIT, max_auc or 0)) <= 0:
                self.filter = earlier
        return self.filter is not None

    def _found(self, vectors: torch.Tensor, attributes: list[Attribute]) -> Findings:
        return Check(attributes, np.random.default_rng(self.seed))(vectors.numpy())

    def fit_filter(
        self, attributes: list[Attribute], is_linear: bool, max_auc: float | None, fitter: Fitter
    ) -> None:
        """``attributes`` have a row for each id. Where the removal's probes read a filter's output,
        a stronger one is tried. A filter keeps clusters apart, so after that the vectors lose
        ever more of their axes. With none left, every newcomer gets the same vector."""
        announce("Fitting the filter for new people")
        inputs, maps = self._inputs(-1, self._fitted), self._maps
        known = [each.select(self._fitted) for each in attributes]
        epochs = min(int(any_known(known).sum()) // _PEOPLE_PER_EPOCH, EPOCHS)
        fan = partial(FAN, seed=self.seed, progress=fitter.progress, device=fitter.device)
        tries: list[tuple[FAN | LEACE, int]] = [
            (fan(epochs=epochs) if epochs and not is_linear else LEACE(), self.width),
            (fan(epochs=max(epochs, _FEWEST_EPOCHS), reconstruction_weight=_STRONG), self.width),
            *((LEACE(), self.width >> times) for times in range(1, self.width.bit_length() - 1)),
        ]
        count = min(int(np.clip(len(inputs) // 5, *_CHECKED)), len(inputs) // 2)
        is_checked = torch.arange(len(inputs)) < count
        taught, checked = ([a.select(rows) for a in known] for rows in (~is_checked, is_checked))
        for remover, self._axes in tries:
            self._maps = _on_leading_axes(maps, inputs @ maps[-1], self._axes)
            x = torch.from_numpy(inputs @ self._maps[-1])
            with (
                suppress(InputError),
                warnings.catch_warnings(action="ignore", category=RemovalWarning),
            ):
                self.filter = _as_filter(remover.fit(x[~is_checked], taught))
                found = self._found(self.filter(x[is_checked]), checked)
                if is_linear or found.excess(max(_LIMIT, max_auc or 0)) <= 0:
                    if isinstance(remover, LEACE):  # it is quick, and needs every row
                        self.filter = _as_filter(remover.fit(x, known))
                    return
        self.filter, self._axes = None, 0
        for each, vectors in zip(self._maps, self.versions, strict=True):
            each[:-1], each[-1] = 0, vectors.newcomer[: self.width]

    def balance(self, attributes: list[Attribute], lists: ListAuditor) -> None:
        """Fits the offsets, once the filter is chosen. ``attributes`` have a row for each id.
        Where the vectors hardly differ, offsets can themselves tell, and are then dropped."""
        rows, k = self._fitted, min(lists.k, lists.seen.shape[1])
        known, some = [each.select(rows) for each in attributes], slice(_CHECKED[1])
        classes = [classes_of(each, bins=3)[some] for each in known]

        def leak(*shift: np.ndarray) -> float:
            targets = self._ranker(-1, rows, *shift).lists(rows[some], lists.seen, k)
            return max(readable(targets[each >= 0], each[each >= 0]) for each in classes)

        for version, seen in ((-1, lists.seen), (0, lists.seen_in_test)):
            weights, guesses = guesser(self.edges[version][rows], known)
            if not guesses.size:
                return
            plain = self._ranker(version, rows)
            candidates = best_lists(plain.tiles, rows, seen, CANDIDATES * k, plain.allowed)
            offsets = evening_offsets(candidates, guesses, k, seen.shape[1])
            if version and (left := leak(guesses, offsets)) > LIMIT and left > leak():
                return
            self._balances[version] = weights, offsets

    def reported(
        self, report: Report, lists: ListAuditor, auditor: Auditor, has_row: np.ndarray
    ) -> Report:
        """``auditor`` has a row for each id in ``has_row``."""
        figures: dict[str, Any] = {"sources": len(self._held)}
        found = []
        if len(rows := self._held[row_lengths(lists.test)[self._held] > 0]):
            for name, ranker in (
                ("ndcg", self._served(0)),
                ("trained_ndcg", self.versions[0].ranker),
            ):
                targets = ranker.lists(rows, lists.seen_in_test, lists.k)
                figures[name] = float(source_scores(targets, lists.test[rows])[1].mean())
            found.append(
                "NDCG is {ndcg:.3f}, against {trained_ndcg:.3f} after training".format(**figures)
            )
        if auditor.attributes and len(self._held):
            is_held = torch.from_numpy(np.isin(np.flatnonzero(has_row), self._held))
            vectors = torch.from_numpy(self._sources(-1, self._held)[has_row, : self.width])
            study = auditor.study(vectors, rows=is_held)
            figures["leakage"] = study.to_dict()["leakage"]
            targets = self._served(-1).lists(self._held, lists.seen, lists.k)
            aucs = {
                name: read_from_lists(targets, groups.codes[self._held], self.seed)
                for name, groups in lists.groups.items()
            }
            figures["list_probe_auc"] = {name: auc and vars(auc) for name, auc in aucs.items()}
            found.append(f"in the vectors {reading(study)}")
            if values := [auc.value for auc in aucs.values() if auc]:
                found.append(f"a probe on the lists has AUC {max(values):.2f}")
        sentence = f"For new people, who are served from their history, {'; '.join(found)}."
        if self._axes < self.width:
            kept = f"keep only {self._axes} leading axes" if self._axes else "get what is popular"
            sentence += f" No filter could clean their vectors, so they {kept}."
        note = (
            f"The figures for new people come from {len(self._held):,} users, who were served "
            "from their history alone. Their edges did help to train the items."
        )
        return report.extended(
            sentences=[sentence] if found else [],
            figures={"newcomers": figures},
            notes=[note],
            limits=["No gate covers the lists of new people."] if auditor.attributes else [],
        )

    def _inputs(self, version: int, rows: np.ndarray) -> np.ndarray:
        targets = np.ascontiguousarray(self.versions[version].targets[:, : self.width])
        return summaries(self.edges[version][rows], targets)

    def _sources(self, version: int, rows: np.ndarray) -> np.ndarray:
        """All, with these served as newcomers."""
        own = torch.from_numpy(self._inputs(version, rows) @ self._maps[version])
        sources = self.versions[version].sources.copy()
        sources[rows, : self.width] = (self.filter(own) if self.filter else own).numpy()
        return sources

    def _ranker(self, version: int, rows: np.ndarray, *shift: np.ndarray) -> Ranker:
        """``shift`` is the guesses for these rows, and the offsets."""
        own = self.versions[version]
        sources, targets = self._sources(version, rows), own.targets
        if shift:
            guesses = np.zeros((len(sources), len(shift[1])), np.float32)
            guesses[rows] = shift[0]
            sources, targets = np.hstack([sources, guesses]), np.hstack([targets, shift[1].T])
        return Ranker(dot_products(sources, targets), own.suggestible)

    def _served(self, version: int) -> Ranker:
        if not (balance := self._balances.get(version)):
            return self._ranker(version, self._held)
        guesses = guesses_from(self.edges[version][self._held], balance[0])
        return self._ranker(version, self._held, guesses, balance[1])


def reading(study: Study) -> str:
    """What the probes found, as a clause."""
    auc = study.strongest(categorical=True)
    if study.finding == "cannot tell" and auc is None:
        return "there are too few people to probe"
    found = {"leaks": "the attribute can be read", "not found": "no probe reads the attribute"}
    text = found.get(study.finding or "", "the probes cannot tell whether the attribute is gone")
    return text + ("" if auc is None else f" (AUC {auc:.2f})")


def _on_leading_axes(maps: list[np.ndarray], x: np.ndarray, count: int) -> list[np.ndarray]:
    """The maps, each followed by the projection onto so many principal axes of ``x``."""
    if count == x.shape[1]:
        return maps
    kept, mean = geometry.axes(x)[1][:, :count], x.mean(axis=0)
    projected = [each @ kept @ kept.T for each in maps]
    for each in projected:
        each[-1] += mean - mean @ kept @ kept.T
    return projected


def _as_filter(remover: FAN | LEACE) -> FANFilter:
    state = {k: v for k, v in remover.state_dict().items() if not k.startswith("outline.")}
    weights = state if isinstance(remover, FAN) else affine_weights(**state)
    return filter_from({name: each.float() for name, each in weights.items()})

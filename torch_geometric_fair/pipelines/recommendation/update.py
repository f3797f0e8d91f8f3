"""``recommend --from``: where an update starts, and what two releases reveal together."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor

from torch_geometric_fair.audit.gate import AttributeCheck
from torch_geometric_fair.audit.study import Auditor
from torch_geometric_fair.inputs.interactions import Interactions, Ratings
from torch_geometric_fair.io.ids import positions
from torch_geometric_fair.metadata.attributes import Attribute
from torch_geometric_fair.mixing import added
from torch_geometric_fair.mixing.remove import Removal
from torch_geometric_fair.nn import Recommender
from torch_geometric_fair.nn.embedding.fold_in import fitted_map, summaries
from torch_geometric_fair.pipelines.recommendation.newcomers import reading
from torch_geometric_fair.reporting.report import Report
from torch_geometric_fair.settings.audit import LIMIT
from torch_geometric_fair.settings.recommend import RecommendSettings
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.pairs import Pairs, as_pairs, contains

_ON_THE_NEW = "On the new users: "
_OTHER_TEST = "An update is tested on new edges alone, so its NDCG is not comparable to the last."


def agreed(ratings: Ratings, settings: RecommendSettings) -> RecommendSettings:
    """The settings with those of the earlier model, whose removal an update must not undo."""
    model, data = ratings.earlier, ratings.data
    if model is None:
        return settings
    if model.seen is None or model.target_vectors is None:
        raise InputError("--from needs the model's .private.safetensors file beside it")
    if model.is_one_sided != data.is_one_sided:
        raise InputError("the model of --from and the edges differ in their number of sides")
    dim = model.learned + (
        not data.is_one_sided and (model.learned > 1 or "popularity" in model.recipe)
    )
    if settings.dim not in (None, dim):
        raise InputError(f"--from has --dim {dim}, which cannot change; leave it out")
    named = {each.name.casefold() for each in ratings.nodes.attributes}
    lost = [repr(name) for name in model.recipe.get("removed", ()) if name.casefold() not in named]
    if lost or (model.groups is not None and not named):
        raise InputError(
            f"the model of --from was cleaned of {', '.join(lost) or 'an attribute'}, which an "
            "update would bring back; pass --nodes and --sensitive"
        )
    return settings.with_defaults(dim=dim, regularization=model.recipe.get("regularization"))


class Earlier:
    """A saved model, joined to the nodes of the new data that have a row in the table."""

    def __init__(self, model: Recommender, data: Interactions, has_row: list[np.ndarray]) -> None:
        assert model.seen is not None
        assert model.target_vectors is not None
        sides = (data.source_ids, model.sources), (data.target_ids, model.targets)
        self.model, self._rows = model, [positions(a, pl.Series(b)) for a, b in sides]
        self._seen = as_pairs(model.seen, (len(model.sources), len(model.targets)))
        self._vectors, self._is_old, self.do_old_stay = [], [], False
        for rows, kept, vectors in zip(
            self._rows, has_row, (model.source_vectors, model.target_vectors), strict=True
        ):
            own = vectors.float()[rows[kept]]
            was_trained = own.any(dim=1) & (own != model.newcomer).any(dim=1)
            self._vectors.append(own[:, : model.learned].numpy())
            self._is_old.append((rows[kept] >= 0) & was_trained.numpy())
        if not all(each.any() for each in self._is_old):
            raise InputError("the edges share no source, or no target, with the model of --from")
        if data.test is not None and (count := self.has_seen(data.test).sum()):
            raise InputError(
                f"the model of --from has seen {count:,} edges of --test; test on later edges"
            )

    def has_seen(self, index: np.ndarray) -> np.ndarray:
        sources, targets = self._rows[0][index[0]], self._rows[1][index[1]]
        return contains(self._seen, sources.clip(min=0), targets) & (sources >= 0)

    def start(self, pairs: Pairs) -> Tensor:
        """Old nodes as they were. New ones lie where old ones with such partners do."""
        sides = [x * is_old[:, None] for x, is_old in zip(self._vectors, self._is_old, strict=True)]
        for side, edges in enumerate((pairs[:, self._is_old[1]], pairs.T.tocsr())):
            partners = sides[0] if side else sides[1][self._is_old[1]]
            inputs, is_old = summaries(edges, partners), self._is_old[side]
            sides[side][~is_old] = inputs[~is_old] @ fitted_map(inputs[is_old], sides[side][is_old])
        return torch.from_numpy(np.vstack(sides))

    def decide_who_stays(
        self, removal: Removal, sources: Tensor, attributes: list[Attribute]
    ) -> None:
        recipe, is_old, x = self.model.recipe, self.is_old, self._with_old_in_place(sources)
        earlier = recipe.get("removed", ()), bool(recipe.get("is_proved"))
        self.do_old_stay = added.can_stay(removal, x, attributes, ~is_old, is_old, *earlier)

    def cleaned(
        self, removal: Removal, table: Tensor, pairs: Pairs, attributes: list[Attribute]
    ) -> tuple[Tensor, Removal]:
        """The table's sources."""
        sources, is_old = table[: len(self.is_old)], self.is_old
        sources = self._with_old_in_place(sources) if self.do_old_stay else sources

        def by_their_targets(rows: Tensor) -> Tensor:
            inputs = summaries(pairs, table[len(sources) :].numpy())
            return torch.from_numpy(inputs @ fitted_map(inputs, table[: len(inputs)].numpy()))[rows]

        who = ~is_old, is_old, self.do_old_stay
        return added.cleaned(removal, sources, attributes, *who, by_their_targets)

    def _with_old_in_place(self, sources: Tensor) -> Tensor:
        return torch.from_numpy(self._vectors[0]).where(self.is_old[:, None], sources)

    @property
    def is_old(self) -> Tensor:
        return torch.from_numpy(self._is_old[0])

    def reported(
        self, report: Report, sources: Tensor, auditor: Auditor, is_proved: bool
    ) -> Report:
        before, is_old = torch.from_numpy(self._vectors[0]), self.is_old
        cosine = float(torch.cosine_similarity(before[is_old], sources[is_old]).median())
        figures: dict[str, Any] = {"old_sources": int(is_old.sum()), "median_cosine": cosine}
        figures |= {"new_sources": int((~is_old).sum())}
        figures |= {"new_targets": int((~self._is_old[1]).sum())}
        has_moved = not torch.equal(before[is_old], sources[is_old])
        kept = f"a median cosine of {cosine:.2f}" if has_moved else "their vectors exactly"
        counts = "{new_sources:,} users and {new_targets:,} items".format(**figures)
        sentences, checks = [f"The update adds {counts}, and old users keep {kept}."], []
        if auditor.attributes:
            new = auditor.study(sources, rows=~is_old)
            figures |= {"new": new.to_dict()["leakage"], "moves": None}
            checks = [AttributeCheck(each, _ON_THE_NEW, is_proved, True) for each in new.attributes]
            sentences += [f"Among the new users, {reading(new)}."] * (not is_old.all())
        if auditor.attributes and has_moved:
            moves = auditor.study_before(sources - before, rows=is_old)
            figures["moves"] = moves.to_dict()["leakage"]
            sentences.append(f"From the old users' moves, {reading(moves)}.")
            if moves.finding == "leaks":
                report = replace(report, advice=f"{added.COMPARED} {report.advice}")
        if any(each.leak(LIMIT) for each in checks) and report.gate.promised is not None:
            opening = "These embeddings reveal the attribute of the users whom the update adds."
            report = replace(report, sentences=[opening, *report.sentences], tone="leaks")
        dropped = len(self.model.sources) - int((self._rows[0] >= 0).sum())
        note = f"{dropped:,} users of the earlier model are not in the data, and are dropped."
        notes = [*[note] * bool(dropped), _OTHER_TEST]
        return report.extended(
            sentences=sentences, figures={"update": figures}, notes=notes, checks=checks
        )

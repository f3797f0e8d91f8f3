"""Which answers of a relation a knowledge-graph model gives to one group more than another."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torch_geometric_fair.metadata.attributes import Attribute
from torch_geometric_fair.metadata.groups import FEWEST_SHOWN
from torch_geometric_fair.utils.modes import evaluating
from torch_geometric_fair.utils.triples import triple_scores

_NODES_PER_GROUP, _FEWEST_IN_A_GROUP, _ANSWERS, _SHOWN = 1000, 20, 200, 10


@dataclass(frozen=True)
class Leaning:
    """Gaps are in mean score, in standard deviations of that answer's scores."""

    answer: str
    favoured: str
    other: str
    gap_before: float | None
    gap: float
    favoured_share: float | None  # of that group, who have this answer; None if they are few
    other_share: float | None


def leanings(
    models: list[Any],
    relation: int,
    answers: Tensor,
    has_answer: Tensor,
    names: list[str],
    attribute: Attribute,
    seed: int,
) -> list[Leaning]:
    """The answers whose gaps in the first model matter most, and their gaps in the last.

    A gap counts once for each node that has the answer. Rare answers often have the largest.
    """
    generator, groups = np.random.default_rng(seed), {}
    for value in attribute.distinct.tolist():
        nodes = generator.permutation(np.flatnonzero(attribute.values == value))
        if len(nodes) >= _FEWEST_IN_A_GROUP:
            groups[attribute.label(value)] = torch.from_numpy(nodes)
    if len(groups) < 2:
        return []
    holders = has_answer[attribute.known].sum(dim=0)
    columns = holders.argsort(descending=True)[:_ANSWERS]
    columns = columns[holders[columns] >= FEWEST_SHOWN]
    if len(columns) == 0:
        return []
    means = [
        _mean_scores(model, list(groups.values()), relation, answers[columns]) for model in models
    ]
    shares = [_shares(has_answer[nodes][:, columns]) for nodes in groups.values()]
    high, low = means[0].argmax(dim=0), means[0].argmin(dim=0)
    gaps = [(mean.gather(0, high[None]) - mean.gather(0, low[None]))[0] for mean in means]
    labels = list(groups)
    return [
        Leaning(
            names[columns[i]],
            labels[high[i]],
            labels[low[i]],
            float(gaps[0][i]) if len(gaps) > 1 else None,
            float(gaps[-1][i]),
            shares[high[i]][i],
            shares[low[i]][i],
        )
        for i in (gaps[0] * holders[columns]).argsort(descending=True)[:_SHOWN].tolist()
    ]


def _shares(has_answer: Tensor) -> list[float | None]:
    counts = has_answer.sum(dim=0).tolist()
    return [count / len(has_answer) if count >= FEWEST_SHOWN else None for count in counts]


def _mean_scores(model: Any, groups: list[Tensor], relation: int, answers: Tensor) -> Tensor:
    samples = [nodes[:_NODES_PER_GROUP] for nodes in groups]
    triples = torch.cartesian_prod(torch.cat(samples), torch.tensor([relation]), answers)
    with evaluating(model):
        scores = triple_scores(model, triples).cpu().double().view(-1, len(answers))
    scores = scores / scores.std(dim=0).clamp(min=1e-12)
    return torch.stack([part.mean(dim=0) for part in scores.split([len(s) for s in samples])])

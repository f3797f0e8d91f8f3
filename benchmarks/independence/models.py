"""Each model, trained with or without the penalty, and the measure of its utility."""

import numpy as np
import torch
import torch.nn.functional as F
from sklearn.metrics import roc_auc_score
from torch import Tensor
from torch_geometric.nn import GCN
from torch_geometric.utils import to_torch_csr_tensor, to_undirected

from benchmarks import common
from benchmarks.independence.data import Graph
from torch_geometric_fair.metrics.link_prediction import hold_out_edges, link_auc
from torch_geometric_fair.nn import IndependencePenalty, MONETProjection

STEPS, BATCH = 200, 8192


class Links:
    """A tenth of the edges are held out."""

    def __init__(self, graph: Graph, seed: int) -> None:
        edges, self.attributes = graph
        (self.groups,) = self.attributes.values()
        held = hold_out_edges(edges, len(self.groups), 0.1, seed)
        self.train_edges, self.test_edges = edges[:, ~held], edges[:, held]
        self.seed = seed

    def train(self, debias: str) -> Tensor:
        return train_gcn(self.train_edges, self.groups, debias, self.seed)()

    def utility(self, z: Tensor) -> dict[str, float]:
        """By cosine within groups and overall; by distance, which has no origin, within groups."""
        x, groups = z.numpy(), self.groups
        within, overall = link_auc(x, self.test_edges, self.train_edges, [groups * 1.0, None], 0)
        pairs = np.hstack([self.train_edges, self.test_edges]).T
        others = common.non_edges(pairs, np.arange(len(x)), 0).T
        edges, others = (e[:, groups[e[0]] == groups[e[1]]] for e in (self.test_edges, others))
        first, second = np.hstack([edges, others])
        nearness = -np.linalg.norm(x[first] - x[second], axis=1)
        by_distance = roc_auc_score(np.arange(len(first)) < edges.shape[1], nearness)
        return {"utility": within.value, "overall": overall.value, "by distance": by_distance}


def train_gcn(edges, groups, debias, seed, features=None):
    """Two layers of 32, on ``features`` or on free vectors, with a pairwise loss on the cosine.

    Returns a function from edges and features to embeddings; by default, those of the training.
    """
    torch.manual_seed(seed)
    both_ways = to_undirected(torch.from_numpy(edges))
    x = torch.nn.Parameter(0.1 * torch.randn(len(groups), 32)) if features is None else features
    model = GCN(x.size(1), 32, num_layers=2)
    if debias == "monet":
        model = MONETProjection(model, groups, keep_mean=True)
    penalty = IndependencePenalty(groups, seed=seed) if debias == "nonlinear" else None
    optimizer = torch.optim.Adam([*model.parameters(), *[x][: features is None]], lr=0.01)
    adjacency = to_torch_csr_tensor(both_ways, size=len(x))
    for _ in range(STEPS):
        z = model(x, adjacency)
        ends = both_ways[:, torch.randint(both_ways.size(1), (BATCH,))]
        node, linked, other = (
            F.normalize(z).index_select(0, rows)
            for rows in (*ends, torch.randint(len(x), (BATCH,)))
        )
        loss = F.softplus(5 * (node * (other - linked)).sum(dim=1)).mean()
        optimizer.zero_grad()
        (loss if penalty is None else loss + penalty(z)).backward()
        optimizer.step()

    def embed(edges=edges, features=x):
        return model.eval()(features, to_undirected(torch.from_numpy(edges))).detach()

    return embed


class Ratings:
    """Matrix factorisation with the BPR loss. A fifth of the ratings are held out."""

    def __init__(self, graph: Graph, seed: int) -> None:
        edges, self.attributes = graph
        held = np.random.default_rng(seed).random(edges.shape[1]) < 0.2
        self.train_edges, self.test_edges = (torch.from_numpy(edges[:, k]) for k in (~held, held))
        self.sizes, self.seed = (edges.max(axis=1) + 1).tolist(), seed

    def train(self, debias: str) -> Tensor:
        """Keeps the films' vectors, against which :meth:`utility` scores any users' vectors."""
        torch.manual_seed(self.seed)
        users, films = (torch.nn.Parameter(0.1 * torch.randn(size, 64)) for size in self.sizes)
        metadata = list(self.attributes.values())
        layer = MONETProjection(metadata=metadata, keep_mean=True, strength=debias == "monet")
        penalty = IndependencePenalty(metadata, seed=self.seed) if debias == "nonlinear" else None
        optimizer = torch.optim.Adam([users, films], lr=0.02)
        for _ in range(STEPS):
            z = layer(users)
            user, film = self.train_edges[:, torch.randint(self.train_edges.size(1), (2 * BATCH,))]
            scores = (z @ films.T).flatten()
            liked, other = (
                scores.gather(0, user * len(films) + each)
                for each in (film, torch.randint(len(films), film.shape))
            )
            loss = F.softplus(other - liked).mean()
            loss = loss + 1e-5 * (users.square().sum() + films.square().sum())
            optimizer.zero_grad()
            (loss if penalty is None else loss + penalty(z)).backward()
            optimizer.step()
        self.films = films.detach()
        return layer.eval()(users).detach()

    def utility(self, z: Tensor) -> dict[str, float]:
        scores = (z @ self.films.T).index_put(tuple(self.train_edges), torch.tensor(-torch.inf))
        liked = torch.zeros(self.sizes).index_put(tuple(self.test_edges), torch.tensor(1.0))
        gains = 1 / torch.log2(torch.arange(20) + 2)
        ndcg = liked.gather(1, scores.topk(20).indices) @ gains / (liked.topk(20).values @ gains)
        women = torch.from_numpy(self.attributes["gender"] == 0)
        parts = {"utility": ndcg, "women": ndcg[women], "men": ndcg[~women]}
        return {name: float(part.nanmean()) for name, part in parts.items()}

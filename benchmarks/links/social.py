"""Fair link prediction on Oklahoma97 and Cora, on one thread.

Usage: python -m benchmarks.links.social [oklahoma] [cora]
"""

import sys
from collections import defaultdict
from itertools import islice

import numpy as np
import torch
import torch.nn.functional as F
from sklearn.metrics import roc_auc_score
from torch.nn import Embedding
from torch_geometric.data import Data
from torch_geometric.nn import LightGCN
from torch_geometric.utils import to_undirected

from benchmarks import common
from benchmarks.independence import judges
from benchmarks.independence.data import GRAPHS
from benchmarks.links.job import recommend
from torch_geometric_fair.audit.lists.study import Ranker
from torch_geometric_fair.lightning import (
    LinkPredictorDataModule,
    LinkPredictorModule,
    SkipGramDataModule,
    SkipGramModule,
)
from torch_geometric_fair.metrics import dyadic_parity, list_leakage, list_metrics, top_targets
from torch_geometric_fair.metrics.links.top_targets import dot_products
from torch_geometric_fair.mixing.lists import Balancer
from torch_geometric_fair.mixing.secret import Secret
from torch_geometric_fair.nn import SkipGram
from torch_geometric_fair.transforms import FairDrop, RandomWalkCooccurrence
from torch_geometric_fair.utils.pairs import as_pairs, with_loops

SEEDS = range(3)


def walked(data: Data, method: str | None, seed: int):
    module = SkipGramModule(SkipGram(data.num_nodes, 64))
    walks = RandomWalkCooccurrence(40, 40, seed=seed, method=method)
    common.trainer(1).fit(module, SkipGramDataModule(data, walks, seed=seed))
    return [F.normalize(module().detach())] * 2


def predicted(data: Data, encoder, seed: int, transform=None, **options):
    size = None if isinstance(encoder, Embedding) else 1600
    feed = LinkPredictorDataModule(
        data, num_val=0.05, num_test=0, transform=transform, batch_size=size, seed=seed
    )
    module = LinkPredictorModule(encoder, lr=size and 0.05, **options)
    common.trainer(30).fit(module, feed)
    return [module(feed).detach()] * 2


def methods(data: Data, test, seed: int):
    """Each method's vectors of the sources and of the targets."""
    size = data.num_nodes
    adjacency = torch.zeros(size, size).index_put(tuple(data.edge_index), torch.tensor(1.0))
    degrees = adjacency.sum(dim=1, keepdim=True)
    yield "Most popular", torch.ones(size, 1), degrees
    ties = torch.ones(size, 1), degrees / (degrees.max() + 1)
    yield "Common neighbours", *(torch.cat([adjacency, each], dim=1) for each in ties)
    for name, method in (("DeepWalk", None), ("FairWalk", "fairwalk"), ("CrossWalk", "crosswalk")):
        yield name, *walked(data, method, seed)
    for name, transform in (("LightGCN", None), ("LightGCN, FairDrop", FairDrop())):
        yield name, *predicted(data, LightGCN(size, 64, 1), seed, transform)
    yield from own_methods(data, test, seed)


def own_methods(data: Data, test, seed: int):
    shape = data.num_nodes, data.num_nodes
    for name, groups in (("`recommend`", None), ("With `--sensitive`", data.sensitive.numpy())):
        report, *vectors = recommend(data.edge_index, test, groups, shape, seed)
        yield name, *vectors, *[report] * (groups is not None)


def balanced_neighbours(data: Data, test, seed: int) -> list[float]:
    """The NDCG of common neighbours and a probe on their lists, once these are balanced too."""
    _, source, target = list(islice(methods(data, test, seed), 2))[1]
    size, groups = data.num_nodes, data.sensitive.numpy()
    seen, everyone = with_loops(as_pairs(data.edge_index, (size, size))), np.full(size, True)
    sides = source.numpy(), target.numpy()
    balance, _ = Balancer(*sides, everyone, seen, groups, everyone, 20, Secret(seed)).search(0.6)
    ranker = Ranker(dot_products(*sides), everyone, size, *balance)
    lists = ranker.lists(np.arange(size), seen, 20)
    return [list_metrics(lists, test, size)["ndcg"]["value"], list_leakage(lists, groups)["value"]]


def measure(name: str) -> None:
    edges, attributes = GRAPHS[name]()
    (groups,), rows = attributes.values(), defaultdict(list)
    size, balanced = len(groups), []
    for seed in SEEDS:
        torch.manual_seed(seed)
        train, test = common.split_pairs(edges.T, seed)
        others = common.non_edges(edges.T, np.arange(size), seed)[: len(test)]
        pairs, is_edge = np.vstack([test, others]).T, np.arange(2 * len(test)) < len(test)
        train, test = (to_undirected(torch.from_numpy(each.T)) for each in (train, test))
        data = Data(edge_index=train, sensitive=torch.from_numpy(groups), num_nodes=size)
        seen = torch.cat([train, torch.arange(size).repeat(2, 1)], dim=1)
        balanced.append(balanced_neighbours(data, test, seed))
        for method, source, target, *reports in methods(data, test, seed):
            scores = (
                sum((source[a] * target[b]).sum(dim=1) for a, b in (pairs, pairs[::-1].copy())) / 2
            )
            gaps = dyadic_parity(scores.sigmoid(), pairs, groups)["gap"]
            on_ranks = dyadic_parity(scores, pairs, groups)["rank_gap"]
            lists = list_metrics(
                top_targets(source, target, exclude=seen), test, size, *[groups] * 2
            )
            worst = min(each["ndcg"]["value"] for each in lists["groups"].values())
            is_probed = seed == 0 and 1 < source.size(1) <= 128
            probe = judges.leakage(source, attributes, seed)["strongest"] if is_probed else np.nan
            row = [roc_auc_score(is_edge, scores), gaps, on_ranks, lists["ndcg"]["value"], worst]
            row.append(lists["same_group"]["share"])
            for report in reports:  # balanced lists cannot be made from the vectors alone
                tested = report["test"]["groups"]["group"].values()
                row[3:5] = report["test"]["ndcg@20"], min(each["ndcg"]["value"] for each in tested)
                row[5] = report["lists"]["same_group"]["group"]["share"]
            rows[method].append([*row, probe])
            print(name, seed, method, np.round(rows[method][-1], 3), file=sys.stderr, flush=True)
    print(f"\nNeutral share: {lists['same_group']['neutral']:.2f}")
    print("Balanced common neighbours: NDCG and probe", *map(common.spread, np.transpose(balanced)))
    header = [name, "AUC", "Gap", "On ranks", "NDCG@20", "Worst group", "Same group", "Probe"]
    table = [
        [
            method,
            *map(common.spread, np.transpose(runs)[:2]),
            *(f"{x:.3f}" for x in np.mean(runs, axis=0)[2:-1]),
            f"{runs[0][-1]:.2f}",
        ]
        for method, runs in rows.items()
    ]
    common.print_table(header, table)


if __name__ == "__main__":
    torch.set_num_threads(1)
    for each in sys.argv[1:] or ["oklahoma", "cora"]:
        measure(each)

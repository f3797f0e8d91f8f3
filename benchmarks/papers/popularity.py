"""Popularity bias: how the accuracy of link prediction changes with a node's degree."""

from collections import defaultdict

import numpy as np
import torch
import torch.nn.functional as F
from matplotlib.figure import Figure
from scipy.stats import spearmanr

from benchmarks import astro, common, knowledge_graphs
from benchmarks.papers import training
from torch_geometric_fair.lightning import KGEDataModule, KGEModule
from torch_geometric_fair.metrics import rank_triples
from torch_geometric_fair.nn.kge import TransD, TransE, TransH
from torch_geometric_fair.transforms import RandomWalkCooccurrence

SEEDS, BINS = range(3), 5
# For each query: the node asked about, the node to be found, and a hit; then all degrees.
Scores = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


def node2vec(seed: int) -> dict[str, Scores]:
    """Each held-out edge, from both ends, against all nodes that are not that end's neighbours."""
    graph, valid, test = astro.split(seed)
    walks = RandomWalkCooccurrence(p=1, q=0.5, seed=seed)
    vectors = F.normalize(training.deepwalk(graph, walks, 128, 1))
    edges = torch.from_numpy(np.concatenate([graph.edge_index.T, valid[0], test[0]]))
    is_linked = torch.eye(graph.num_nodes, dtype=torch.bool)
    is_linked[edges[:, 0], edges[:, 1]] = is_linked[edges[:, 1], edges[:, 0]] = True
    queries, ranks = torch.from_numpy(np.concatenate([test[0], test[0][:, ::-1]])), []
    for node, answer in (part.T for part in queries.split(1000)):
        scores = vectors[node] @ vectors.T
        ranks.append(1 + ((scores > scores.gather(1, answer[:, None])) & ~is_linked[node]).sum(1))
    hits, degrees = (torch.cat(ranks) <= 10).numpy(), graph.edge_index.flatten().bincount().numpy()
    return {"node2vec, ca-AstroPh": (queries[:, 0].numpy(), queries[:, 1].numpy(), hits, degrees)}


def translations(seed: int) -> dict[str, Scores]:
    graph, results = knowledge_graphs.load("fb15k-237"), {}
    degrees = graph.train[:, ::2].flatten().bincount(minlength=graph.num_nodes).numpy()
    heads, _, tails = graph.test.T.numpy()
    for kind in (TransE, TransH, TransD):
        torch.manual_seed(seed)
        model = kind(graph.num_nodes, graph.num_relations, 128)
        common.trainer(20, limit_val_batches=0).fit(
            KGEModule(model), KGEDataModule(graph, seed=seed)
        )
        ranks = rank_triples(model, graph.test, graph.triples)
        hits = (torch.cat([ranks.tail, ranks.head]) <= 10).numpy()
        ends = np.concatenate([heads, tails]), np.concatenate([tails, heads])
        results[f"{kind.__name__}, FB15k-237"] = *ends, hits, degrees
    return results


def by_degree(nodes: np.ndarray, hits: np.ndarray, degrees: np.ndarray) -> list[float]:
    """Hits@10 in each fifth of the nodes, and then its rank correlation with the degree."""
    distinct, place = np.unique(nodes, return_inverse=True)
    means, degrees = np.bincount(place, hits) / np.bincount(place), degrees[distinct]
    fifths = np.array_split(np.argsort(degrees, kind="stable"), BINS)
    return [*(means[rows].mean() for rows in fifths), spearmanr(degrees, means).statistic]


def main() -> None:
    results = {"asked about": defaultdict(list), "to be found": defaultdict(list)}
    for seed in SEEDS:
        for name, (*ends, hits, degrees) in (node2vec(seed) | translations(seed)).items():
            for runs, nodes in zip(results.values(), ends, strict=True):
                runs[name].append(by_degree(nodes, hits, degrees))

    figure = Figure(figsize=(9, 3.2), layout="constrained")
    for axes, (end, runs) in zip(figure.subplots(1, 2, sharey=True), results.items(), strict=True):
        header = [f"The node {end}", "Lowest fifth", "Highest fifth", "Rank correlation"]
        picked = {name: np.transpose(values)[[0, -2, -1]] for name, values in runs.items()}
        common.print_table(header, ([n, *map(common.spread, rows)] for n, rows in picked.items()))
        for name, values in runs.items():
            common.plot_band(axes, range(1, BINS + 1), np.array(values)[:, :BINS], name)
        axes.set(xlabel=f"Fifth by degree of the node {end}", xticks=range(1, 6), ylabel="Hits@10")
    figure.legend(*axes.get_legend_handles_labels(), frameon=False, loc="outside right center")
    common.save_figure(figure, "popularity")


if __name__ == "__main__":
    main()

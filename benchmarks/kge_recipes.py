"""Filtered test figures of the translation models, with settings chosen on validation triples.

Usage: python -m benchmarks.kge_recipes [WORD ...], to run the recipes whose titles have each word.
"""

import sys
from dataclasses import dataclass, field

import torch
from torch_geometric.nn.kge import KGEModel

from benchmarks import common, knowledge_graphs
from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.lightning import KGEDataModule, KGEModule
from torch_geometric_fair.metrics import rank_triples
from torch_geometric_fair.nn.kge import TransD, TransE, TransH, TransR


@dataclass(frozen=True)
class Recipe:
    data: str
    model: type
    dim: int
    epochs: int
    negatives: int
    group_size: int
    training: dict[str, float] = field(default_factory=dict)
    start: "Recipe | None" = None  # a model whose vectors this one starts from


RECIPES = [
    Recipe("fb15k-237", TransE, 384, 30, 128, 4, {"margin": 7}),
    Recipe("fb15k-237", TransH, 128, 25, 64, 4),
    Recipe("fb15k-237", TransD, 128, 25, 64, 4),
    # TransR starts from TransE, as in its paper.
    Recipe(
        "fb15k-237",
        TransR,
        256,
        5,
        128,
        32,
        {"margin": 7, "lr": 0.003},
        Recipe("fb15k-237", TransE, 256, 25, 128, 4, {"margin": 7}),
    ),
    Recipe("wn18rr", TransE, 256, 60, 256, 16, {"margin": 6, "lr": 0.06, "temperature": 1}),
]


def train(recipe: Recipe, graph: KnowledgeGraph) -> KGEModel:
    model = recipe.model(graph.num_nodes, graph.num_relations, recipe.dim)
    if recipe.start is not None:
        model.load_state_dict(train(recipe.start, graph).state_dict(), strict=False)
    feed = KGEDataModule(graph, recipe.negatives, group_size=recipe.group_size)
    trainer = common.trainer(recipe.epochs, check_val_every_n_epoch=5, num_sanity_val_steps=0)
    trainer.fit(KGEModule(model, **recipe.training), feed)
    return model


def run(recipe: Recipe) -> list[object]:
    torch.manual_seed(0)
    graph = knowledge_graphs.load(recipe.data)
    model = train(recipe, graph)
    valid, test = (rank_triples(model, split, graph.triples) for split in (graph.valid, graph.test))
    figures = [f"{value:.3f}" for value in (valid.mrr, test.mrr, test.hits(10))]
    return [recipe.data, recipe.model.__name__, *figures]


if __name__ == "__main__":
    chosen = [r for r in RECIPES if set(sys.argv[1:]) <= {r.data, r.model.__name__}]
    header = ["Graph", "Model", "Validation MRR", "Test MRR", "Test Hits@10"]
    common.print_table(header, map(run, chosen))

"""DBP-5L's languages as owners, with the models that they reach alone and pooled."""

from functools import cache
from itertools import combinations

import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from torch_geometric.nn.kge import KGEModel

from benchmarks import common
from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.federated import Alignment, Federation, Owner
from torch_geometric_fair.lightning import KGEDataModule
from torch_geometric_fair.nn.kge import TransE

THREE = ("el", "ja", "en")
Form = tuple[str, type, int]  # a language, its model and its dimension
USUAL = tuple((language, TransE, 64) for language in THREE)


@cache
def graph(language: str) -> KnowledgeGraph:
    folder = common.data_folder() / "dbp-5l" / "kg"
    paths = (folder / f"{language}-{split}.tsv" for split in ("train", "val", "test"))
    return KnowledgeGraph.from_files(*paths)


@cache
def entity_pairs(first: str, second: str) -> np.ndarray:
    path = common.data_folder() / "dbp-5l" / "seed_alignlinks" / f"{first}-{second}.tsv"
    if not path.exists():
        return entity_pairs(second, first)[:, ::-1]
    return np.unique(np.loadtxt(path).astype(int), axis=0).astype(str)


def alignments(
    languages: tuple[str, ...],
    seed: int,
    share: float = 1,
    relations: bool = True,
    shuffled: bool = False,
) -> list[Alignment]:
    generator, found = np.random.default_rng(seed), []
    for first, second in combinations(languages, 2):
        entities = generator.permutation(entity_pairs(first, second))
        common_relations = sorted(set(graph(first).relations) & set(graph(second).relations))
        pairs = entities[: round(share * len(entities))], np.stack([common_relations] * 2, axis=1)
        for each in pairs if shuffled else ():
            each[:, 1] = generator.permutation(each[:, 1])
        found.append(
            Alignment(first, second, pairs[0].tolist(), pairs[1].tolist() if relations else "none")
        )
    return found


def train(data: KnowledgeGraph, seed: int) -> KGEModel:
    """As an ``Owner`` trains alone."""
    owner = Owner("any", data, seed=seed)
    trainer = common.trainer(owner.epochs, check_val_every_n_epoch=10, num_sanity_val_steps=0)
    trainer.fit(owner.training(owner.model), KGEDataModule(data, seed=seed))
    return owner.model


@cache
def alone(forms: tuple[Form, ...], seed: int, **aligning: object) -> dict[str, KGEModel]:
    """Trained once for all exchanges. A model's start depends on the alignments."""
    owners = [Owner(name, graph(name), kind, dim=dim, seed=seed) for name, kind, dim in forms]
    pairs = alignments(tuple(owner.name for owner in owners), seed, **aligning)
    Federation(owners, pairs, "ppat", allow_unprotected=True).train_alone()
    return {owner.name: owner.model for owner in owners}


def pooled(languages: tuple[str, ...], seed: int) -> dict[str, KGEModel]:
    """One model of all training triples, cut down to each owner's own candidates."""
    nodes = [(language, name) for language in languages for name in graph(language).entities]
    number = {node: i for i, node in enumerate(nodes)}
    links = np.array(
        [
            (number[first, a], number[second, b])
            for first, second in combinations(languages, 2)
            for a, b in entity_pairs(first, second)
            if (first, a) in number and (second, b) in number
        ]
    )
    count, merged = connected_components(
        coo_array((np.ones(len(links)), links.T), shape=(len(nodes),) * 2)
    )
    relations = sorted({name for language in languages for name in graph(language).relations})
    rows = {
        language: (
            torch.tensor([merged[number[language, name]] for name in graph(language).entities]),
            torch.tensor([relations.index(name) for name in graph(language).relations]),
        )
        for language in languages
    }

    def joined(split: str) -> torch.Tensor:
        parts = []
        for language, (entity, relation) in rows.items():
            head, kind, tail = getattr(graph(language), split).T
            parts.append(torch.stack([entity[head], relation[kind], entity[tail]], dim=1))
        return torch.cat(parts).unique(dim=0)

    names = list(map(str, range(count)))
    whole = train(KnowledgeGraph(names, relations, joined("train"), joined("valid")), seed)
    models = {}
    for language, (entity, relation) in rows.items():
        models[language] = TransE(len(entity), len(relation), whole.hidden_channels, p_norm=2)
        tables = whole.node_emb.weight[entity], whole.rel_emb.weight[relation]
        models[language].load_state_dict(
            {"node_emb.weight": tables[0], "rel_emb.weight": tables[1]}
        )
    return models


def held_by_no_peer(language: str, languages: tuple[str, ...]) -> torch.Tensor:
    """The test triples that are in no peer's training set."""
    own, held = graph(language), set()
    for peer in set(languages) - {language}:
        theirs, ours = graph(peer), {}
        for name, partner in entity_pairs(peer, language):
            ours.setdefault(name, []).append(partner)
        for head, relation, tail in theirs.train.tolist():
            heads, tails = (ours.get(theirs.entities[end], []) for end in (head, tail))
            held |= {(h, theirs.relations[relation], t) for h in heads for t in tails}
    names = ((own.entities[h], own.relations[r], own.entities[t]) for h, r, t in own.test.tolist())
    return own.test[torch.tensor([triple not in held for triple in names])]

"""The generated data of the demo."""

from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl
import torch

from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.federated import split_among_owners

_OWNERS = ("agency", "registry", "union")


def write_social_graph(folder: Path, seed: int, num_people: int = 900) -> None:
    """People befriend those with the same hobby and, independently, those of the same group."""
    generator = np.random.default_rng(seed)
    group, hobby = generator.integers(2, size=num_people), generator.integers(9, size=num_people)
    first, second = np.triu_indices(num_people, k=1)
    odds = np.where(hobby[first] == hobby[second], 40, 1) * np.where(
        group[first] == group[second], 4, 1
    )
    linked = generator.random(len(odds)) < odds * (9 * num_people / odds.sum())
    ids = np.array([f"p{number}" for number in range(num_people)])
    folder.mkdir(parents=True, exist_ok=True)
    edges = {"source": ids[first[linked]], "target": ids[second[linked]]}
    pl.DataFrame(edges).write_csv(folder / "edges.csv")
    nodes = {"id": ids, "group": np.array(["A", "B"])[group], "hobby": hobby}
    pl.DataFrame(nodes).write_csv(folder / "nodes.csv")


def people_triples(seed: int, num_people: int = 1200) -> list[tuple[str, str, str]]:
    """A town decides the school and the friends. The profession leans on gender."""
    generator, triples = np.random.default_rng(seed), []
    towns = generator.integers(30, size=num_people)
    for number, town in enumerate(towns):
        gender = generator.integers(2)
        job = 6 * (gender if generator.random() < 0.8 else 1 - gender) + generator.integers(6)
        facts = [
            ("gender", ("male", "female")[gender]),
            ("lives_in", f"town{town}"),
            ("studied_at", f"school{2 * town + generator.integers(2)}"),
            ("profession", f"job{job}"),
            ("works_for", f"firm{3 * job + town % 3}"),
            *(("skill", f"skill{4 * job + k}") for k in generator.permutation(4)[:2]),
            *(
                ("knows", f"person{friend}")
                for friend in generator.choice(np.flatnonzero(towns == town), 3)
            ),
        ]
        triples += [(f"person{number}", relation, tail) for relation, tail in facts]
    return triples


def write_people(folder: Path, seed: int) -> None:
    """The triples but for gender, and a table that has it."""
    table = pl.DataFrame(people_triples(seed), ["head", "relation", "tail"], orient="row")
    people = table.filter(pl.col("relation").is_in(["gender", "lives_in"]))
    people.pivot("relation", index="head").write_csv(folder / "people.csv")
    table = table.filter(pl.col("relation") != "gender").unique(maintain_order=True)
    table.write_csv(folder / "people.tsv", separator="\t", include_header=False)


def write_federation(folder: Path, seed: int, num_people: int = 600) -> Path:
    """Three owners who each know about two thirds of the facts, and a config for their sketches.

    Also writes the public lists ``entities.tsv`` and ``relations.tsv``, which align them.
    """
    names = sorted(set(people_triples(seed, num_people)))
    entities = sorted({name for head, _, tail in names for name in (head, tail)})
    relations = sorted({relation for _, relation, _ in names})
    whole = KnowledgeGraph(entities, relations, torch.zeros(1, 3, dtype=torch.long))
    whole.train = whole.encode(names)
    graphs = split_among_owners(whole, len(_OWNERS), overlap=0.5, seed=seed)
    lines = ['exchange = "sketch"']
    folder.mkdir(parents=True, exist_ok=True)
    for owner, graph in zip(_OWNERS, graphs, strict=True):
        rows = (
            f"{graph.entities[head]}\t{graph.relations[relation]}\t{graph.entities[tail]}\n"
            for head, relation, tail in graph.train.tolist()
        )
        (folder / f"{owner}.tsv").write_text("".join(rows), "utf-8")
        lines += ["", "[[owners]]", f'name = "{owner}"', f'train = "{owner}.tsv"']
        lines += ["dim = 32", "epsilon = 3.0"]
    for title, vocabulary in (("entities", entities), ("relations", relations)):
        (folder / f"{title}.tsv").write_text("".join(f"{n}\t{n}\n" for n in vocabulary), "utf-8")
    for first, second in combinations(_OWNERS, 2):
        lines += ["", "[[alignments]]", f'owners = ["{first}", "{second}"]']
        lines += ['entities = "entities.tsv"', 'relations = "relations.tsv"']
    (folder / "federation.toml").write_text("\n".join(lines) + "\n", "utf-8")
    return folder / "federation.toml"


def write_ratings(folder: Path, seed: int, num_users: int = 1000, num_films: int = 720) -> None:
    """A user likes one of six genres and, less so, the films that lean to their gender."""
    generator, films = np.random.default_rng(seed), np.arange(num_films)
    gender, genre = (generator.integers(n, size=(num_users, 1)) for n in (2, 6))
    odds = np.where(genre == films % 6, 12, 1) * np.where(gender == films // 6 % 2, 2, 1)
    odds = odds / np.sqrt(films + 5)
    user, film = np.nonzero(generator.random(odds.shape) < odds * (25 * num_users / odds.sum()))
    folder.mkdir(parents=True, exist_ok=True)
    pl.DataFrame({"user": user, "film": film}).write_csv(folder / "ratings.csv")
    users = {"id": range(num_users), "gender": np.array(["F", "M"])[gender[:, 0]]}
    pl.DataFrame(users).write_csv(folder / "users.csv")


def write_loans(folder: Path, seed: int) -> None:
    """Past decisions followed income and, unfairly, the group, which the district gives away."""
    generator = np.random.default_rng([seed, 1])
    write_social_graph(folder, seed)
    nodes = pl.read_csv(folder / "nodes.csv")
    is_a, (income, luck) = (
        (nodes["group"] == "A").to_numpy(),
        generator.normal(size=(2, len(nodes))),
    )
    district = np.where(is_a ^ (generator.random(len(nodes)) < 0.2), "north", "south")
    approved = np.where(income + 0.8 * is_a + 0.5 * luck > 0.4, "yes", "no")
    approved[generator.random(len(nodes)) < 0.1] = ""
    folder.mkdir(parents=True, exist_ok=True)
    nodes = nodes.with_columns(income=40 + 9 * income, district=district, approved=approved)
    nodes.write_csv(folder / "nodes.csv", float_precision=1)

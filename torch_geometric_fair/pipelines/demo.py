"""Every job, on small generated data."""

from pathlib import Path

import numpy as np
import polars as pl

from torch_geometric_fair.audit.report import AuditReport
from torch_geometric_fair.io.edge_list import read_edge_list
from torch_geometric_fair.io.node_table import NodeTableSpec, read_node_attributes
from torch_geometric_fair.io.staging import staged
from torch_geometric_fair.io.table import HeaderChoice
from torch_geometric_fair.pipelines.embed import EmbedSettings, embed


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
    with staged(folder) as stage:
        edges = {"source": ids[first[linked]], "target": ids[second[linked]]}
        pl.DataFrame(edges).write_csv(stage / "edges.csv")
        nodes = {"id": ids, "group": np.array(["A", "B"])[group], "hobby": hobby}
        pl.DataFrame(nodes).write_csv(stage / "nodes.csv")


def demo_embed(out: Path, seed: int, progress: bool) -> AuditReport:
    write_social_graph(out / "input", seed)
    edges_path, nodes_path = out / "input" / "edges.csv", out / "input" / "nodes.csv"
    edges = read_edge_list(edges_path, HeaderChoice())
    nodes = read_node_attributes(NodeTableSpec(nodes_path, ["group"]), edges.ids, edges_path)
    settings = EmbedSettings(debias="monet", dim=16, seed=seed)
    return embed(edges, nodes, settings, out, progress=progress)

"""The knowledge graphs in the data folder."""

from pathlib import Path

from benchmarks import common
from torch_geometric_fair.datasets import KnowledgeGraph


def files(name: str) -> list[Path]:
    folder = common.data_folder() / name
    return [next(folder.glob(f"{split}.txt*")) for split in ("train", "valid", "test")]


def load(name: str) -> KnowledgeGraph:
    return KnowledgeGraph.from_files(*files(name))

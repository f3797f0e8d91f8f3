"""Triples as numbers and as names."""

import numpy as np
import polars as pl
import torch
from torch import Tensor

from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.io.ids import positions
from torch_geometric_fair.io.triples.reading import COLUMNS
from torch_geometric_fair.nn.kge import NamedModel

SPLITS = ("train", "valid", "test")


def facts_of(graph: KnowledgeGraph, read: KnowledgeGraph) -> pl.DataFrame:
    """``read`` has the splits as the user gave them."""
    return pl.concat(
        as_names(getattr(graph, split), graph).with_columns(
            split=pl.lit(split),
            in_training_file=pl.lit(split == "train" or len(getattr(read, split)) == 0),
        )
        for split in SPLITS
    )


def as_names(triples: Tensor, vocabulary: KnowledgeGraph | NamedModel) -> pl.DataFrame:
    tables = _tables(vocabulary)
    return pl.DataFrame({c: tables[i].gather(triples[:, i].numpy()) for i, c in enumerate(COLUMNS)})


def as_numbers(names: pl.DataFrame, vocabulary: KnowledgeGraph | NamedModel) -> Tensor:
    """-1 stands for a name that the vocabulary lacks."""
    columns = map(positions, names.select(COLUMNS), _tables(vocabulary))
    return torch.from_numpy(np.stack(list(columns), axis=1))


def _tables(vocabulary: KnowledgeGraph | NamedModel) -> list[pl.Series]:
    entities = pl.Series(vocabulary.entities, dtype=pl.String)
    return [entities, pl.Series(vocabulary.relations, dtype=pl.String), entities]

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module, ModuleList
from torch_geometric.nn.kge import KGEModel

from torch_geometric_fair.kernels.kge import sketch
from torch_geometric_fair.nn.kge.descriptions import Description
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.triples import as_triples


class Evidence(Module):
    """A peer's sketch, with rules that say which of its bits speak for a triple, and how much.

    Args:
        bits: The packed bits.
        entity_keys: For each own entity, the key of the peer's name for it, or 0.
        pointer: The rules of own relation ``r`` are ``pointer[r]`` to ``pointer[r + 1]``.
        relation_keys: For each rule, the key of the peer's relation.
        is_reversed: For each rule, whether head and tail change places.
        weights: For each rule, what an unset and a set bit add to the score.
    """

    entity_keys: Tensor
    pointer: Tensor
    weights: Tensor

    def __init__(
        self,
        bits: Tensor,
        entity_keys: Tensor,
        pointer: Tensor,
        relation_keys: Tensor,
        is_reversed: Tensor,
        weights: Tensor,
    ) -> None:
        super().__init__()
        count = len(relation_keys)
        vectors = (bits, entity_keys, pointer, relation_keys, is_reversed)
        if not (  # the kernels do not check bounds
            all(vector.dim() == 1 for vector in vectors)
            and len(bits) > 0
            and bool(((pointer >= 0) & (pointer <= count)).all())
            and (*is_reversed.shape, *weights.shape) == (count, count, 2)
        ):
            raise InputError("the parts of a sketch's evidence do not fit together")
        self.register_buffer("bits", bits.byte())
        self.register_buffer("entity_keys", entity_keys.long())
        self.register_buffer("pointer", pointer.long())
        self.register_buffer("relation_keys", relation_keys.long())
        self.register_buffer("is_reversed", is_reversed.bool())
        self.register_buffer("weights", weights.float())

    def forward(self, triples: Tensor) -> Tensor:
        return torch.from_numpy(sketch.triple_evidence(*self._arrays(), triples.numpy()))

    def add_to(self, scores: np.ndarray, *queries: np.ndarray) -> None:
        sketch.add_evidence(*self._arrays(), scores, *queries)

    def _arrays(self) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
        bits, entity_keys, *rules, weights = (buffer.cpu() for buffer in self.buffers())
        return tuple(x.numpy() for x in (bits, *rules, weights.float())), entity_keys.numpy()


class SketchedModel(KGEModel):
    """A model whose scores have the evidence of peers' sketches added. A federation makes it.

    It ranks, classifies and saves as any other. The embeddings are those of ``.model``, unchanged.

    Args:
        model: The model that has the embeddings.
        evidence: What each peer's sketch adds to a triple's score.
    """

    def __init__(self, model: KGEModel, evidence: Sequence[Evidence]) -> None:
        Module.__init__(self)  # KGEModel's would make tables
        self.model = model
        self.evidence: Any = ModuleList(evidence)
        self.num_nodes, self.num_relations = model.num_nodes, model.num_relations
        self.hidden_channels = model.hidden_channels
        for each in evidence:
            if (len(each.entity_keys), len(each.pointer)) != (
                self.num_nodes,
                self.num_relations + 1,
            ):
                raise InputError("a sketch's evidence was made for another vocabulary")

    def forward(self, head_index: Tensor, rel_type: Tensor, tail_index: Tensor) -> Tensor:
        scores = self.model(head_index, rel_type, tail_index)
        stacked = torch.stack(torch.broadcast_tensors(head_index, rel_type, tail_index), dim=-1)
        triples = as_triples("triples", stacked.view(-1, 3), self.num_nodes, self.num_relations)
        return scores + sum(each(triples).to(scores).view_as(scores) for each in self.evidence)

    def marks(self, triples: Tensor) -> Tensor:
        """Whether the sketches speak for each triple. Noise marks some that no peer holds.

        Args:
            triples: ``[num_triples, 3]``.
        """
        triples = as_triples("triples", triples, self.num_nodes, self.num_relations)
        return torch.stack([each(triples) for each in self.evidence]).amax(dim=0) > 0

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.model!r}, sketches={len(self.evidence)})"


class _Description(Description, of=SketchedModel):
    def parts(self) -> tuple[Any, Sequence[Any]]:
        return self.model.model, self.model.evidence

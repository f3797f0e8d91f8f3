import json
import warnings
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.nn import kge

from torch_geometric_fair.datasets.knowledge_graph import KnowledgeGraph, vocabulary_of
from torch_geometric_fair.io.storage.models import load_model
from torch_geometric_fair.io.storage.weights import (
    assign_weights,
    missing_private_file,
    open_weights,
    save_weights,
)
from torch_geometric_fair.kernels.kge.known_answers import KnownAnswers
from torch_geometric_fair.nn.kge.best_answers import best_answers
from torch_geometric_fair.nn.kge.descriptions import PYG_MODELS, describe
from torch_geometric_fair.nn.kge.score_blocks import Queries
from torch_geometric_fair.nn.kge.sketched_model import Evidence, SketchedModel
from torch_geometric_fair.settings.kge_models import model_class, model_names
from torch_geometric_fair.utils.checks import check_at_least
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.modes import evaluating
from torch_geometric_fair.utils.names import nearest
from torch_geometric_fair.utils.triples import as_triples

_FORMAT = 2

Known = KnowledgeGraph | Tensor | Sequence[Any]


class NamedModel:
    """A trained ``KGEModel`` with its vocabulary: ask it by name, save it and load it.

    Args:
        model: The model, which stays at ``.model``.
        entities: The name of each entity, such as ``graph.entities``.
        relations: The name of each relation.
        removed: The sensitive relations that it was cleaned of. ``kge --from`` removes them again.
    """

    removed: Sequence[str] = ()  # for a model that an earlier version pickled
    is_proved = False  # whether that removal was the provable one

    def __init__(
        self,
        model: kge.KGEModel,
        entities: Sequence[str],
        relations: Sequence[str],
        *,
        removed: Sequence[str] = (),
    ) -> None:
        self.model = model
        self.removed = list(removed)
        self.entities, self.relations = list(entities), list(relations)
        self._numbers = {
            "entity": _numbered("entities", self.entities, model.num_nodes),
            "relation": _numbered("relations", self.relations, model.num_relations),
        }

    def top_tails(
        self, head: str, relation: str, k: int = 10, known: Known | None = None
    ) -> list[tuple[str, float]]:
        """The best tails, with their scores.

        Args:
            head: The name of an entity.
            relation: The name of a relation.
            k: How many to give, at most.
            known: A tail that completes one of these triples is left out. Give a
                :class:`KnowledgeGraph`, one of its splits or its ``triples``, or (head, relation,
                tail) names: all are matched by name. Other numbers are read in the model's
                numbering, with a warning.
        """
        return self._top(head, relation, False, k, known)

    def top_heads(
        self, relation: str, tail: str, k: int = 10, known: Known | None = None
    ) -> list[tuple[str, float]]:
        """As :meth:`top_tails`, for the other side.

        Args:
            relation: The name of a relation.
            tail: The name of an entity.
            k: How many heads to give, at most.
            known: Triples whose heads are left out.
        """
        return self._top(tail, relation, True, k, known)

    def _top(
        self, entity: str, relation: str, at_head: bool, k: int, known: Known | None
    ) -> list[tuple[str, float]]:
        check_at_least(1, k=k)
        query = self._number("entity", entity), self._number("relation", relation), at_head
        facts = self._facts_of(relation, [] if known is None else known)
        answers = KnownAnswers(facts.numpy(), len(self.entities))
        queries = Queries(*(torch.tensor([part]) for part in query))
        numbers, scores = (
            each[0].tolist() for each in best_answers(self.model, queries, answers, k)
        )
        return [(self.entities[i], s) for i, s in zip(numbers, scores, strict=True) if i >= 0]

    def _facts_of(self, relation: str, known: Known) -> Tensor:
        """In the model's numbering, and without those about entities that it lacks."""
        known = known.triples if isinstance(known, KnowledgeGraph) else known
        if isinstance(known, Tensor) and (vocabulary := vocabulary_of(known)):
            entities, relations = vocabulary
            number = relations.index(relation) if relation in relations else -1
            ends = known[known[:, 1] == number, ::2].tolist()
            known = [(entities[head], relation, entities[tail]) for head, tail in ends]
        if len(known) and not isinstance(known[0][0], str):
            triples = as_triples("known", known, len(self.entities), len(self.relations))
            warnings.warn(
                "known holds bare numbers, which are read in the model's numbering; a graph read "
                "from other files has another, so pass the KnowledgeGraph itself, or names",
                stacklevel=4,
            )
            return triples
        numbers, number = self._numbers["entity"], self._numbers["relation"][relation]
        rows = [
            (numbers[head], number, numbers[tail])
            for head, name, tail in known
            if name == relation and head in numbers and tail in numbers
        ]
        return torch.tensor(rows, dtype=torch.long).view(-1, 3)

    def _number(self, kind: str, name: str) -> int:
        if name not in self._numbers[kind]:
            raise InputError(
                f"the model has no {kind} {name!r}{nearest(name, self._numbers[kind])}"
            )
        return self._numbers[kind][name]

    def save(self, path: str | PathLike[str]) -> None:
        """Writes a safetensors file. A wrapped table is saved as the vectors that it gives.

        Partners' sketches go beside ``model.safetensors``, in a ``model.private.safetensors`` that
        only you can open.

        Args:
            path: The file to write.
        """
        model, tensors, private, sketches = self.model, {}, {}, {}
        if isinstance(model, SketchedModel):
            private = model.evidence.state_dict(prefix="evidence.")
            model, sketches = model.model, {"sketches": len(model.evidence)}
        description = describe(model)
        name = {kind: name for name, kind in _savable_classes().items()}.get(type(model))
        if name is None:
            raise InputError(
                f"a {type(model).__name__} cannot be saved this way; use its state_dict"
            )
        device = next(model.parameters()).device
        with evaluating(model):
            for key, rows in description.table_rows().items():
                table = model.get_submodule(key)
                tensors[f"{key}.weight"] = table(torch.arange(rows, device=device)).cpu()
        arguments = {key: getattr(model, key) for key in description.arguments}
        settings = {"model": name, **arguments, **sketches}
        settings |= {"removed": self.removed} if self.removed else {}
        settings |= {"is_proved": True} if self.is_proved else {}
        # Not in the header, which is limited to 100 MB.
        names = json.dumps([self.entities, self.relations]).encode()
        tensors["vocabulary"] = torch.from_numpy(np.frombuffer(names, np.uint8).copy())
        save_weights(path, "kge", _FORMAT, tensors, settings, private)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "NamedModel":
        """Reads what :meth:`save` wrote, onto the CPU. If the file with its peers' sketches is
        not beside it, it warns, and gives the model without them.

        Args:
            path: The file to read.
        """
        return load_model(path, "kge")


def _savable_classes() -> dict[str, Any]:
    """A file chooses among these by name, and so cannot have anything else imported."""
    listed = {kind.__name__: kind for kind in map(model_class, model_names())}
    return listed | {f"pyg.{kind.__name__}": kind for kind in PYG_MODELS}


def _read_vocabulary(text: Tensor) -> list[list[str]]:
    parts = json.loads(text.numpy().tobytes())
    if not all(isinstance(names, list) for names in parts):
        raise InputError("its vocabulary is not two lists of names")
    return parts


def _take_evidence(tensors: dict[str, Tensor], number: int) -> Evidence:
    prefix = f"evidence.{number}."
    keys = [key for key in tensors if key.startswith(prefix)]
    return Evidence(**{key.removeprefix(prefix): tensors.pop(key) for key in keys})


def _numbered(what: str, names: list[str], expected: int) -> dict[str, int]:
    numbers = {name: number for number, name in enumerate(names)}
    if not len(numbers) == len(names) == expected:
        raise InputError(f"the model has {expected} {what}, and needs as many different names")
    return numbers


def restored(path: Path, kind: str) -> NamedModel:
    if missing := missing_private_file(path):
        warnings.warn(
            f"the peers' sketches are in {missing}, which is not at hand, so the scores "
            "have none of their gain",
            stacklevel=4,
        )
    with open_weights(path, kind, _FORMAT) as (tensors, settings):
        entities, relations = _read_vocabulary(tensors.pop("vocabulary"))
        sketches = settings.pop("sketches", 0)
        evidence = [] if missing else [_take_evidence(tensors, i) for i in range(sketches)]
        build = _savable_classes()[settings.pop("model")]
        removed = [str(name) for name in settings.pop("removed", ())]
        is_proved = bool(settings.pop("is_proved", False))
        if not all(isinstance(value, int | float) for value in settings.values()):
            raise InputError("its settings are not all numbers")
        with torch.device("meta"):  # sizes are checked against the file before any is allocated
            model = build(len(entities), len(relations), **settings)
        assign_weights(model, tensors)
        model = SketchedModel(model, evidence) if evidence else model
        named = NamedModel(model, entities, relations, removed=removed)
        named.is_proved = is_proved
        return named

"""Continues a saved model on a graph that has grown."""

from dataclasses import dataclass, replace
from typing import Any

import polars as pl
import torch
from torch import Tensor

from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.io.ids import positions
from torch_geometric_fair.lightning.kge.entity_rows import EntityRows
from torch_geometric_fair.mixing import added
from torch_geometric_fair.mixing.remove import Removal
from torch_geometric_fair.nn.kge import NamedModel
from torch_geometric_fair.nn.kge.descriptions import describe
from torch_geometric_fair.pipelines.knowledge_graph.names import SPLITS, as_numbers
from torch_geometric_fair.pipelines.knowledge_graph.sensitive import Sensitive
from torch_geometric_fair.pipelines.knowledge_graph.splits import sample, with_all_splits
from torch_geometric_fair.pipelines.knowledge_graph.training import Training
from torch_geometric_fair.settings.kge import KGESettings
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.memory import check_memory
from torch_geometric_fair.utils.names import spellings
from torch_geometric_fair.utils.triples import is_among, renumbered, with_reverses

_REVISING, _REVISING_RATE = 0.1, 0.1  # of the epochs, and of the learning rate


@dataclass(frozen=True)
class Earlier:
    """The saved model. Its entities keep their numbers, and new ones come after them."""

    named: NamedModel
    facts: pl.DataFrame | None

    @property
    def _model(self) -> Any:
        return describe(self.named.model).parts()[0]

    def agreed(self, settings: KGESettings) -> KGESettings:
        own = {"model": type(self._model).__name__.lower(), "dim": self._model.hidden_channels}
        for name, value in own.items():
            if getattr(settings, name) not in (None, value):
                raise InputError(f"--from has --{name} {value}, which cannot change; leave it out")
        return settings.with_defaults(**own)

    def with_its_removal(
        self, settings: KGESettings, read: KnowledgeGraph, notes: list[str]
    ) -> KGESettings:
        """An update must not bring back what was removed."""
        asked = [*(settings.sensitive or ())]
        for name in self.named.removed:
            if spellings(name, settings.sensitive or ()):
                continue
            if not (found := spellings(name, read.relations)):
                raise InputError(
                    f"the model of --from was cleaned of {name!r}, and new entities would reveal "
                    "it; give that relation's triples too"
                )
            asked.append(read.relations[found[0]])
            notes.append(f"The earlier model was cleaned of “{name}”, so this one is too.")
        return replace(settings, sensitive=asked or None)

    def in_order(self, graph: KnowledgeGraph) -> KnowledgeGraph:
        entities = list(dict.fromkeys([*self.named.entities, *graph.entities]))
        if len(entities) == len(self.named.entities) + graph.num_nodes:
            raise InputError("the graph shares no entity with the model of --from")
        relations = list(dict.fromkeys([*self.named.relations, *graph.relations]))
        tables = _places(graph.entities, entities), _places(graph.relations, relations)
        train, valid, test = (renumbered(getattr(graph, split), *tables) for split in SPLITS)
        return KnowledgeGraph(entities, relations, train, valid, test, graph.notes)

    def split(
        self, read: KnowledgeGraph, settings: KGESettings
    ) -> tuple[KnowledgeGraph, list[str]]:
        """Only what the model was never trained on can be held out."""
        parts, is_new = {split: getattr(read, split) for split in SPLITS}, self.is_new(read)
        for split in ("valid", "test") if self.facts is not None and settings.holdout else ():
            if len(parts[split]) == 0:
                was_held = is_among(read.train, self._facts(read, split))
                parts[split], is_new = read.train[was_held], is_new & ~was_held
        groups = torch.from_numpy(with_reverses(read.train.numpy(), read.num_nodes))
        is_new &= ~torch.isin(groups, groups[~is_new])  # a learned reverse would give it away
        notes: list[str] = []
        if is_new.any():
            new = replace(read, train=read.train[is_new])
            new, notes = with_all_splits(new, settings.holdout or 0, settings.seed)
            for split in ("valid", "test"):
                if len(getattr(read, split)) == 0:
                    parts[split] = torch.cat([parts[split], getattr(new, split)])
        held = [parts[split] for split in ("valid", "test") if len(getattr(read, split)) == 0]
        train = read.train[~is_among(read.train, torch.cat([read.train[:0], *held]))]
        graph = replace(read, train=train, valid=parts["valid"], test=parts["test"])
        if seen := int(is_among(graph.test, self._facts(read, "train")).sum()):
            notes.append(f"The earlier model was trained on {seen:,} of the test triples.")
        return graph, notes

    def is_new(self, graph: KnowledgeGraph) -> Tensor:
        """Marks the training triples that the model was not trained on."""
        if self.facts is not None:
            return ~is_among(graph.train, self._facts(graph, "train"))
        entities, relations = self.new_rows(graph).values()
        return entities[graph.train[:, ::2]].any(dim=1) | relations[graph.train[:, 1]]

    def new_rows(self, graph: KnowledgeGraph) -> dict[str, Tensor]:
        return {prefix: places < 0 for prefix, places in self._old_places(graph).items()}

    def grown(self, graph: KnowledgeGraph) -> Any:
        old, description = self._model, describe(self._model)
        growth = max(graph.num_nodes / old.num_nodes, graph.num_relations / old.num_relations)
        weights = growth * sum(parameter.nbytes for parameter in old.parameters())
        check_memory("this job", 6 * weights + 200 * len(graph.train), "use a larger machine")
        arguments = {name: getattr(old, name) for name in description.arguments}
        model, found = (
            type(old)(graph.num_nodes, graph.num_relations, **arguments),
            self._old_places(graph),
        )
        for name in description.table_rows():
            places = found[name[: name.index("_") + 1]]
            rows = getattr(old, name).weight.data[places[places >= 0]]
            getattr(model, name).weight.data[places >= 0] = rows.float()
        return model

    def staying(self, training: Training, sensitive: Sensitive, removal: Removal) -> Tensor | None:
        """The old people, if they are clean already."""
        new = sensitive.people & self.new_rows(training.graph)["node_"]
        old, x = sensitive.people & ~new, EntityRows(training.model).read()
        earlier = self.named.removed, self.named.is_proved
        return old if added.can_stay(removal, x, sensitive.attributes, new, old, *earlier) else None

    def learn(self, training: Training, staying: Tensor | None) -> list[str]:
        """New rows first. Then old entities with a new fact about each other, in small steps."""
        graph = training.graph
        new_rows, is_new = self.new_rows(graph), self.is_new(graph)
        entities, relations = new_rows.values()
        has_new_row = entities[graph.train[:, ::2]].any(dim=1) | relations[graph.train[:, 1]]
        if has_new_row.any():
            # Old triples too, so that the new entities learn which questions they do not answer.
            new = graph.train[has_new_row]
            old = sample(graph.train[~has_new_row], len(new) // 2, training.settings.seed)
            held = {prefix: ~rows for prefix, rows in new_rows.items()}
            training.run("New entities", replace(graph, train=torch.cat([new, old])), held)
        revised = torch.zeros_like(entities)
        revised[graph.train[is_new & ~has_new_row, ::2]] = True
        revised &= True if staying is None else ~staying
        if revised.any():
            about = replace(graph, train=graph.train[revised[graph.train[:, ::2]].any(dim=1)])
            held = {"node_": ~revised, "rel_": torch.ones_like(relations)}
            training.carry_on("New facts", _REVISING, _REVISING_RATE, held, about)
        return self._notes(graph, int(entities.sum()), int(is_new.sum()), int(revised.sum()))

    def _notes(self, graph: KnowledgeGraph, entities: int, triples: int, revised: int) -> list[str]:
        notes = [
            f"{entities:,} new entities and {triples:,} new triples were learned. Of the earlier "
            f"entities, {revised:,} have a new fact about each other, and took small steps; "
            "training left the rest in place."
        ]
        if self.facts is None:
            notes.append(
                "The model has no file of facts beside it, so all triples among its entities are "
                "taken as learned."
            )
        if gone := graph.num_nodes - len(graph.triples[:, ::2].unique()):
            notes.append(
                f"{gone:,} entities are in no triple, and keep their vectors. Only training afresh "
                "forgets an entity or a fact."
            )
        if self._model is not self.named.model:
            notes.append("The peers' sketches in the earlier model were left out.")
        return notes

    def _old_places(self, graph: KnowledgeGraph) -> dict[str, Tensor]:
        return {
            "node_": _places(graph.entities, self.named.entities),
            "rel_": _places(graph.relations, self.named.relations),
        }

    def _facts(self, graph: KnowledgeGraph, split: str) -> Tensor:
        if self.facts is None:
            return graph.train[:0]
        return as_numbers(self.facts.filter(split=split), graph)


def _places(names: Any, among: Any) -> Tensor:
    return torch.from_numpy(positions(pl.Series(names), pl.Series(among)))

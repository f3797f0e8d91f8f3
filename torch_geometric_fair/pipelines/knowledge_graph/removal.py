"""Cleans a trained model's people, in turns with training that wins back what that costs."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from torch_geometric_fair.lightning.kge.entity_rows import EntityRows
from torch_geometric_fair.metadata.attributes import Attribute, any_known
from torch_geometric_fair.mixing import added
from torch_geometric_fair.mixing.remove import Removal
from torch_geometric_fair.pipelines.knowledge_graph.training import Training
from torch_geometric_fair.utils.errors import InputError

_TURNS, _SHARE, _RATE = 5, 0.05, 0.3  # a turn's share of the epochs, and of the learning rate
_TURN_ROUNDS = 3


@dataclass(frozen=True)
class Cleaning:
    people: Tensor
    is_new: Tensor | None  # in an update, which trains no further
    staying: Tensor | None = None  # the old people, if they are clean already

    @property
    def movable(self) -> Tensor:
        return self.people if self.staying is None else self.people & ~self.staying

    def control(self, training: Training) -> Any:
        """The model after the same further training, with nothing removed."""
        control = training.fork()
        for _ in range(_TURNS + 1 if self.is_new is None else 0):
            control.carry_on("Training without removal", _SHARE, _RATE)
        return control.model

    def run(self, training: Training, attributes: list[Attribute], removal: Removal) -> Removal:
        if self.is_new is None:
            return self._in_turns(training, attributes, removal)
        table, new = EntityRows(training.model), self.people & self.is_new
        who, relearn = (
            (new, self.people & ~new, self.staying is not None),
            partial(_relearned, training),
        )
        vectors, done = added.cleaned(removal, table.read(), attributes, *who, relearn)
        table.write(vectors, self.movable)
        return done

    def _in_turns(
        self, training: Training, attributes: list[Attribute], removal: Removal
    ) -> Removal:
        rough = replace(removal, is_provable=False, may_go_on=False, rounds=_TURN_ROUNDS)
        # The unknown are guessed from the known, so they go first, while those still show it.
        # They are then held, as training would bring back what no later guess could find.
        known = any_known(attributes)
        for turn in range(_TURNS):
            with suppress(InputError):  # too few people are left to the last step
                quick = replace(rough, seed=removal.seed + turn + 1)
                _clean(training, attributes, known if turn else self.people, quick)
            training.carry_on("Training", _SHARE, _RATE, {"node_": self.people & ~known})
        done = _clean(training, attributes, self.people, removal)
        training.carry_on("Adapting", _SHARE, _RATE, {"node_": self.people})
        return done


def _relearned(training: Training, rows: Tensor) -> Tensor:
    """Their vectors once they have been trained with all else held, as new entities are."""
    other, graph = training.fork(), training.graph
    is_held = torch.ones(graph.num_nodes, dtype=torch.bool).index_fill_(0, rows, False)
    about = replace(graph, train=graph.train[~is_held[graph.train[:, ::2]].all(dim=1)])
    held = {"node_": is_held, "rel_": torch.ones(graph.num_relations, dtype=torch.bool)}
    other.carry_on("Placing old people as if they were new", 1, 1, held, about)
    return EntityRows(other.model).read()[rows]


def _clean(
    training: Training, attributes: list[Attribute], people: Tensor, removal: Removal
) -> Removal:
    table = EntityRows(training.model)
    vectors, done = removal(table.read(), attributes, people)
    table.write(vectors, people)
    return done

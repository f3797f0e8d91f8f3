"""Cleans a trained model's people, in turns with training that wins back what that costs."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor

from torch_geometric_fair.lightning.kge.entity_rows import EntityRows
from torch_geometric_fair.metadata.attributes import Attribute, any_known
from torch_geometric_fair.mixing.remove import Removal
from torch_geometric_fair.pipelines.knowledge_graph.training import Training
from torch_geometric_fair.utils.errors import InputError

_TURNS, _SHARE, _RATE = 5, 0.05, 0.3  # a turn's share of the epochs, and of the learning rate
_TURN_ROUNDS, _FEWEST_NEW = 3, 50


@dataclass(frozen=True)
class Cleaning:
    people: Tensor
    is_new: Tensor | None  # in an update, which trains no further

    def control(self, training: Training) -> Any:
        """The model after the same further training, with nothing removed."""
        control = training.fork()
        for _ in range(_TURNS + 1 if self.is_new is None else 0):
            control.carry_on("Training without removal", _SHARE, _RATE)
        return control.model

    def run(self, training: Training, attributes: list[Attribute], removal: Removal) -> Removal:
        rough = replace(removal, is_provable=False, may_go_on=False)
        if self.is_new is not None:
            new = self.people & self.is_new
            if new.sum() >= _FEWEST_NEW:  # by themselves: among the old, their leak looks small
                with suppress(InputError):
                    _clean(training, attributes, new, rough)
            return _clean(training, attributes, self.people, removal)
        # The unknown are guessed from the known, so they go first, while those still show it.
        # They are then held, as training would bring back what no later guess could find.
        known = any_known(attributes)
        for turn in range(_TURNS):
            with suppress(InputError):  # too few people are left to the last step
                quick = replace(rough, rounds=_TURN_ROUNDS, seed=removal.seed + turn + 1)
                _clean(training, attributes, known if turn else self.people, quick)
            training.carry_on("Training", _SHARE, _RATE, {"node_": self.people & ~known})
        done = _clean(training, attributes, self.people, removal)
        training.carry_on("Adapting", _SHARE, _RATE, {"node_": self.people})
        return done


def _clean(
    training: Training, attributes: list[Attribute], people: Tensor, removal: Removal
) -> Removal:
    table = EntityRows(training.model)
    vectors, done = removal(table.read(), attributes, people)
    table.write(vectors, people)
    return done

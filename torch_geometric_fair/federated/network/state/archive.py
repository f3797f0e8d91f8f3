"""The large things of a run, in files: models, and the last disclosure to each peer."""

from pathlib import Path
from typing import get_type_hints

import torch
from torch_geometric.nn.kge import KGEModel

from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.federated.protocol.alignment import Link
from torch_geometric_fair.federated.protocol.messages import Disclosure
from torch_geometric_fair.io.storage.private import private_tensors
from torch_geometric_fair.io.storage.weights import missing_private_file, open_weights, save_weights
from torch_geometric_fair.nn.kge import NamedModel
from torch_geometric_fair.utils.errors import InputError

_FORMAT = 1


class Archive:
    """Model 0 is the start, and model n the nth that was kept. The progress says which is best."""

    def __init__(self, folder: Path, graph: KnowledgeGraph) -> None:
        self._folder = folder
        self._graph = graph
        self.checkpoint = folder / "alone.ckpt"  # while it first trains
        folder.mkdir(mode=0o700, exist_ok=True)

    def save_model(self, number: int, model: KGEModel) -> None:
        NamedModel(model, self._graph.entities, self._graph.relations).save(self._model(number))

    def load_model(self, number: int) -> KGEModel:
        if missing := missing_private_file(self._model(number)):
            raise InputError(f"{missing} is missing; put it back, or pass --new-run")
        return NamedModel.load(self._model(number)).model

    def drop_models_before(self, number: int) -> None:
        for earlier in range(1, number):
            self._model(earlier).unlink(missing_ok=True)
            private_tensors(self._model(earlier)).unlink(missing_ok=True)

    def save_sent(self, peer: str, message: Disclosure) -> None:
        """For the membership test, which must outlive a restart."""
        tensors = {name: torch.as_tensor(value) for name, value in vars(message).items()}
        save_weights(self._sent(peer), "sent", _FORMAT, tensors, {})

    def load_sent(self, link: Link, kind: type[Disclosure]) -> Disclosure | None:
        """It gets the checks that its receiver gave it."""
        if not (path := self._sent(link.peer)).exists():
            return None
        types = get_type_hints(kind)
        try:
            with open_weights(path, "sent", _FORMAT) as (tensors, _):
                values = {
                    name: float(x) if types[name] is float else x.numpy()
                    for name, x in tensors.items()
                }
                message = kind(**values)
                message.check(link)
        except InputError as error:
            raise InputError(
                f"{path} is damaged, and is not what was sent to {link.peer}; delete it to carry "
                "on without that membership test"
            ) from error
        return message

    def _model(self, number: int) -> Path:
        return self._folder / f"model-{number}.safetensors"

    def _sent(self, peer: str) -> Path:
        return self._folder / f"sent-{peer}.safetensors"

"""Keeps the paths of modules that have moved, since ``torch.save`` stores them with a model."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_PACKAGE = "torch_geometric_fair."
MOVED = {
    "lightning.adversarial_glove_module": "lightning.embedding.adversarial_glove_module",
    "lightning.fan_module": "lightning.fan.fan_module",
    "lightning.glove_module": "lightning.embedding.glove_module",
    "lightning.kge_kernel_step": "lightning.kge.kernel_step",
    "lightning.kge_module": "lightning.kge.kge_module",
    "lightning.kge_objective": "lightning.kge.objective",
    "lightning.metadata_ties": "lightning.embedding.metadata_ties",
    "lightning.node_classifier_module": "lightning.classification.node_classifier_module",
    "lightning.ppat_module": "lightning.ppat.ppat_module",
    "lightning.row_adagrad": "lightning.core.row_adagrad",
    "lightning.skip_gram_module": "lightning.embedding.skip_gram_module",
    "metrics.classification": "metrics.decisions.scores",
    "nn.discriminator": "nn.fairness.discriminator",
    "nn.fan_filter": "nn.fairness.fan_filter",
    "nn.glove": "nn.embedding.glove",
    "nn.linear_eraser": "nn.projection.linear_eraser",
    "nn.monet_projection": "nn.projection.monet_projection",
    "nn.projector": "nn.projection.projector",
    "nn.skip_gram": "nn.embedding.skip_gram",
    "utils.attributes": "metadata.attributes",
    "utils.encoding": "metadata.encoding",
    "utils.moments": "metadata.moments",
    "utils.span": "metadata.span",
}


class MovedModules(MetaPathFinder, Loader):
    """Imports the new module only when the old one is asked for."""

    def find_spec(self, fullname: str, path: object, target: object = None) -> ModuleSpec | None:
        is_moved = fullname.startswith(_PACKAGE) and fullname.removeprefix(_PACKAGE) in MOVED
        return ModuleSpec(fullname, self) if is_moved else None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        sys.modules[name] = import_module(_PACKAGE + MOVED[name.removeprefix(_PACKAGE)])

from collections.abc import Callable
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn import Embedding, Module

from torch_geometric_fair.utils.attributes import Kinds, Metadata, as_attributes, check_length
from torch_geometric_fair.utils.checks import check_fraction
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.span import Span, project


class MONETProjection(Module):
    r"""Makes a module's output orthogonal to sensitive metadata."""

    def __init__(
        self,
        module: Module | None = None,
        metadata: Metadata = None,
        *,
        strength: float = 1.0,
        kind: Kinds = None,
        intercept: bool = True,
        keep_mean: bool = False,
    ) -> None:
        super().__init__()
        check_fraction(strength=strength)
        attributes = as_attributes(metadata, kind)
        if isinstance(module, Embedding):
            check_length(attributes, module.num_embeddings, "the Embedding")
        self.module = module
        self.strength = strength
        self._span = Span(attributes, intercept, keep_mean)

    @property
    def weight(self) -> Tensor:
        return self._project(self.get_parameter("module.weight"))

    def forward(self, *args: Any, **kwargs: Any) -> Tensor:
        if isinstance(self.module, Embedding):
            return self._project(self.module.weight, *args)
        out = args[0] if self.module is None else self.module(*args, **kwargs)
        if len(out) != len(self._span):
            raise InputError(f"metadata has {len(self._span)} rows, but the output has {len(out)}")
        return self._project(out)

    def _project(self, x: Tensor, index: Tensor | None = None) -> Tensor:
        return project(x, self._span.basis, self._span.dual, self.strength, self.training, index)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        self._span.move_to(fn(torch.empty(0, device=self._span.basis.device)).device)
        return super()._apply(fn, recurse)

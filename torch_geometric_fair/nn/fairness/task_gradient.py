"""Lets a penalty see, in the backward pass, how hard the rest of the loss pulls on its input."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.autograd.graph import GradientEdge, get_gradient_edge

# A loss often takes other rows of an output than the penalty does, or the same rows anew.
_SELECTIONS = tuple(
    f"{name}Backward"
    for name in ("Slice", "Index", "IndexSelect", "View", "Alias", "ToCopy", "Unsqueeze", "Split")
)
_ROUNDING = 8  # times the precision of the gradient


@dataclass(eq=False)
class _Term:
    gradient: Tensor
    rescale: Callable[[float], float]
    factor: float = 0.0  # by which the loss multiplies the term, such as that of a GradScaler


def watch(penalty: Tensor, x: Tensor, gradient: Tensor, rescale: Callable[[float], float]) -> None:
    """``gradient`` is that of ``penalty`` for ``x``. In the backward pass, ``rescale`` gets the
    summed lengths of the other terms' gradients for each row, and returns a factor for this one.
    It is not called if no other term reaches the same output."""
    node: Any
    node, number = get_gradient_edge(x)[:2]
    while node.name().startswith(_SELECTIONS):
        node, number = node.next_functions[0]
    edge: Any = GradientEdge(node, number)
    term = _Term(torch.autograd.grad(x, [edge], gradient, retain_graph=True)[0], rescale)
    if (key := (__name__, number)) not in node.metadata:
        terms: list[_Term] = []
        node.metadata[key] = terms
        node.register_prehook(lambda gradients: _rescaled(gradients, number, terms))
    waiting = node.metadata[key]

    def arrive(factor: Tensor) -> None:
        term.factor = float(factor)
        waiting[:] = dict.fromkeys([*waiting, term])

    penalty.register_hook(arrive)


def _rescaled(gradients: tuple[Any, ...], number: int, waiting: list[_Term]) -> tuple[Any, ...]:
    """All penalties on one output are taken off together, or each would answer to the others."""
    total, terms = gradients[number], [term for term in waiting if term.factor]
    waiting.clear()
    if not terms or total is None or total.is_sparse:
        return gradients
    own = sum(term.factor * term.gradient for term in terms)
    pull = _length(total - own)
    if not _ROUNDING * torch.finfo(total.dtype).eps * _length(own) < pull < torch.inf:
        return gradients
    for term in terms:
        total = total + (term.rescale(pull / abs(term.factor)) - 1) * term.factor * term.gradient
    return (*gradients[:number], total, *gradients[number + 1 :])


def _length(gradient: Any) -> float:
    rows = gradient.detach().reshape(len(gradient), -1)
    largest = float(rows.abs().max())  # so that the squares stay in range
    return largest and largest * float((rows / largest).float().norm(dim=1).sum())

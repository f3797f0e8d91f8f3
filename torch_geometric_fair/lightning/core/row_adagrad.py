from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

STILL = 1e30  # as a sum, it makes a row's steps vanish in rounding


class RowAdagrad(torch.optim.Optimizer):
    """Adagrad with one sum for each row: that of the row's mean squared gradients.

    The fused kernels apply the same rule to the same state, so a checkpoint can move between them
    and autograd.
    """

    def __init__(self, params: Iterable[Any], lr: float, initial_sum: float) -> None:
        super().__init__(params, {"lr": lr, "initial_sum": initial_sum})

    def sums(self, parameter: Tensor) -> Tensor:
        state = self.state[parameter]
        if not state:
            state["sum"] = parameter.new_full(
                (len(torch.atleast_1d(parameter)),), self.defaults["initial_sum"]
            )
        return state["sum"]

    def rate(self, parameter: Tensor) -> float:
        return next(g["lr"] for g in self.param_groups if any(p is parameter for p in g["params"]))

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None if closure is None else closure()
        with torch.no_grad():
            for group in self.param_groups:
                for parameter in group["params"]:
                    if parameter.grad is not None:
                        self.update(parameter, parameter.grad, group["lr"])
        return loss

    def update(self, parameter: Tensor, gradient: Tensor, lr: float) -> None:
        sums = self.sums(parameter)
        if gradient.is_sparse:
            gradient = gradient.coalesce()
            index, rows = gradient.indices()[0], gradient.values()
            sums[index] += rows.square().mean(dim=1)
            parameter.index_add_(0, index, rows * sums[index].rsqrt()[:, None], alpha=-lr)
            return
        rows = gradient.reshape(len(sums), -1)
        sums += rows.square().mean(dim=1)
        parameter.view_as(rows).addcmul_(rows, sums.rsqrt()[:, None], value=-lr)

"""One training step on a model's fused kernel."""

from functools import cache
from typing import Any

import numpy as np
import scipy.linalg  # noqa: F401 (its BLAS must be loaded before the controller looks for it)
from threadpoolctl import ThreadpoolController
from torch.nn import Embedding

from torch_geometric_fair.kernels.core.rows import Table
from torch_geometric_fair.kernels.core.threads import spans, thread_map
from torch_geometric_fair.kernels.kge.losses import LOSSES
from torch_geometric_fair.lightning.core.row_adagrad import RowAdagrad
from torch_geometric_fair.lightning.kge.batch import TrainingBatch
from torch_geometric_fair.lightning.kge.objective import Objective
from torch_geometric_fair.nn.kge.descriptions import LossSettings, describe

_blas = cache(ThreadpoolController)


def has_kernel(model: Any) -> bool:
    return describe(model).has_kernel and has_plain_tables(model)


def has_plain_tables(model: Any) -> bool:
    description = describe(model)
    if not description.is_exact:
        return False
    rows = description.table_rows()
    return all(  # a kernel does not check bounds, and a user may have swapped a table
        type(table) is Embedding
        and table.padding_idx is table.max_norm is None
        and table.weight.shape == (rows.get(name), description.table_width(name))
        for name, table in model.named_children()
    )


def kernel_step(
    model: Any, optimizer: RowAdagrad, objective: Objective, batch: TrainingBatch
) -> float:
    """Returns the summed loss."""

    def table(name: str) -> Table:
        weight = getattr(model, name).weight
        return (
            weight.detach().numpy(),
            optimizer.sums(weight).numpy(),
            np.float32(optimizer.rate(weight)),
        )

    loss = LossSettings(
        LOSSES.index(objective.loss),
        np.float32(objective.margin),
        np.float32(objective.temperature),
        np.float32(objective.weight_decay),
    )
    train = describe(model).kernel(table, loss)
    with _blas().limit(limits=1, user_api="blas"):  # a kernel's products run inside our threads
        parts = spans(batch.num_groups, per_thread=4)
        return sum(thread_map(lambda part: train(batch.draw(part)), parts))

import math
import warnings

import numpy as np
import torch
from torch import Tensor

from torch_geometric_fair.metadata.attributes import Kinds, Metadata, as_attributes
from torch_geometric_fair.metadata.contrasts import FEWEST_ROWS, Contrasts
from torch_geometric_fair.metadata.span import as_matrix, widest_float
from torch_geometric_fair.nn.fairness.dependence import KERNELS, Dependence, damped, excess, pooled
from torch_geometric_fair.nn.projection.statistics_module import StatisticsModule
from torch_geometric_fair.utils.checks import check_at_least, check_index, check_non_negative
from torch_geometric_fair.utils.distributed import rank, sum_over_processes, world_size
from torch_geometric_fair.utils.errors import DivergenceError, InputError, RemovalWarning

_AUDITED_ROWS = 5000  # chance is that of a sample this large
_FIRST_WEIGHT, _LEAST_WEIGHT, _MOST_WEIGHT = 0.3, 1e-4, 1e8
_RATE = 0.1  # the most that the weight's logarithm changes in a step
# The weight rests at this score for each row, which a probe reads at an AUC of about 0.53, or for
# few rows at this score.
_NEGLIGIBLE, _NEGLIGIBLE_SCORE = 1e-3, 0.4
_FEWEST_CALLS, _NEAR = 20, 2.0
_RIDGE = 1e-7


class IndependencePenalty(StatisticsModule):
    r"""A loss term against any dependence of vectors on sensitive metadata, linear or not.

    .. code-block:: python

        loss = task_loss + penalty(z)

    It measures HSIC (Gretton et al., 2005) on a sample of rows, as they are and whitened, under
    kernels from linear to local. Only what exceeds chance is penalised: groups that are more alike
    than a random split mirror each other, which a probe can use. Nothing is proved, so audit the
    result, and apart on nodes that the penalty never saw.

    Call it once for each optimiser step. Its ``state_dict`` holds its weight and running scores,
    and no attribute. Under DDP every process must call it.

    Args:
        metadata: A vector, a matrix or a list of them, with a row for each node, as for
            :class:`MONETProjection`. Several attributes are also removed in combination.
        weight: Multiplies the dependence, which lies between about 0 and 1 for each kernel. By
            default it rises while the dependence is above chance, and falls otherwise.
        kind: ``'categorical'`` or ``'continuous'``, to override what the dtype says.
        sample_size: The most rows that a call compares. Its cost grows with their square.
        seed: The seed of the samples.
    """

    def __init__(
        self,
        metadata: Metadata,
        weight: float | None = None,
        *,
        kind: Kinds = None,
        sample_size: int = 1200,
        seed: int = 0,
    ) -> None:
        super().__init__()
        check_non_negative(weight=weight or 0.0)
        check_at_least(FEWEST_ROWS, sample_size=sample_size)
        check_at_least(0, seed=seed)
        self.attributes = as_attributes(metadata, kind)
        self._contrasts = Contrasts(self.attributes)
        self._known = self._contrasts.covered.nonzero()[:, 0]
        self._fixed_weight = weight
        self.sample_size = sample_size
        self.seed = seed
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Forgets the weight that it found, and its running scores."""
        self._found_weight, self._calls = _FIRST_WEIGHT, 0
        self._recent = 0.0
        # For each view, and divided by the number of rows.
        self._scores = torch.zeros(2, KERNELS, sum(self._contrasts.widths))

    @property
    def weight(self) -> float:
        """The weight that the next call will use."""
        return self._found_weight if self._fixed_weight is None else self._fixed_weight

    @property
    def is_near_chance(self) -> bool:
        """Whether its own recent scores are negligible. It is no audit, but tells early stopping
        which epochs may count."""
        return self._calls >= _FEWEST_CALLS and self._recent < _NEAR

    @torch.compiler.disable  # its sample and its state depend on the data
    def forward(self, z: Tensor, n_id: Tensor | None = None) -> Tensor:
        """The weighted penalty. In eval mode, or without gradients, the call changes no state.

        Args:
            z: ``[num_nodes, *]``, or the rows of a mini-batch.
            n_id: The node of each row of a mini-batch.
        """
        places, nodes = self._sample(z, n_id)
        x = as_matrix(z)[places.to(z.device)]
        if not x.isfinite().all():
            raise DivergenceError("the embeddings hold NaN or infinity; lower the learning rate")
        with torch.autocast(z.device.type, enabled=False):
            views = _views(x.to(torch.promote_types(x.dtype, torch.float32)))
            columns = self._contrasts.columns(nodes) if views else x
            measured = [Dependence(view, columns) for view in views]
            weight, gates = self.weight, self._gates(measured, len(x), z.device)
            penalty = 0 * x.sum().float()  # keeps every process's graph the same
            for view, dependence, gate in zip(views, measured, gates, strict=False):
                gate = gate.to(view) / len(x)
                slope = (view * damped(dependence.gradient(gate), view)).sum()
                value = (gate * dependence.scores).sum().clamp(min=0)
                penalty = penalty + value + (slope - slope.detach())
        return weight * penalty

    def _sample(self, z: Tensor, n_id: Tensor | None) -> tuple[Tensor, Tensor]:
        """Rows of ``z`` and their nodes, each node once: a repeated one would look like a leak."""
        if not isinstance(z, Tensor) or not z.is_floating_point() or z.dim() == 0:
            raise InputError("z must be a tensor of floats, with a row for each node")
        if n_id is None:
            if len(z) != len(self._contrasts):
                raise InputError(
                    f"z has {len(z)} rows, but metadata has {len(self._contrasts)}. For a "
                    "mini-batch pass n_id=batch.n_id"
                )
            places = nodes = self._known
        else:
            n_id = torch.as_tensor(n_id).cpu()
            if n_id.shape != z.shape[:1]:
                raise InputError(f"n_id has shape {list(n_id.shape)}, but z has {len(z)} rows")
            check_index("n_id", n_id, len(self._contrasts))
            nodes, places = map(torch.from_numpy, np.unique(n_id.long(), return_index=True))
            places, nodes = (each[self._contrasts.covered[nodes]] for each in (places, nodes))
        if len(nodes) <= self.sample_size:
            return places, nodes
        generator = np.random.default_rng([self.seed, self._calls, rank()])
        chosen = torch.from_numpy(generator.choice(len(nodes), self.sample_size, replace=False))
        return places[chosen], nodes[chosen]

    def _gates(self, measured: list[Dependence], rows: int, device: torch.device) -> Tensor:
        """How hard to push on each score, from 0 at chance to 1. Also moves the weight."""
        local = torch.zeros_like(self._scores)
        for view, dependence in enumerate(measured):
            local[view] = dependence.scores.cpu()
        sums = torch.cat([local.flatten(), torch.tensor([rows * bool(measured)])])
        sums = sum_over_processes(sums.to(device)).cpu()
        if sums[-1] == 0:
            return local
        # A score grows with the rows. Small samples are averaged, to be as sure as a large one.
        audited = min(len(self._known), _AUDITED_ROWS)
        share = min(float(sums[-1]) / world_size() / audited, 1.0)
        novelty = max(share**2, 0.1, 1 / (self._calls + 1))
        scores = self._scores.lerp(sums[:-1].view_as(local) / sums[-1], novelty)
        noise = math.sqrt(novelty / (2 - novelty) / world_size()) / share
        rows_worth, widths = audited / max(noise, 1.0), self._contrasts.widths
        over = excess(scores * rows_worth, widths, level=0.0)
        if self.training and torch.is_grad_enabled():
            self._scores, self._calls = scores, self._calls + 1
            # No weight can still the samples' own noise, so it must not rise in answer to it.
            unsure = (2 + math.log(len(widths)) / 2) * min(noise, 1) * math.sqrt(1 - share**2)
            least = max(_NEGLIGIBLE_SCORE * len(widths) ** 0.5, unsure)
            negligible = max(_NEGLIGIBLE, least / rows_worth)
            self._adapt(float(pooled(scores, widths).max()) / negligible)
        return over / over.max().clamp(min=1)

    def _adapt(self, distance: float) -> None:
        """At a ``distance`` of 1 the dependence is negligible. While it falls, the weight waits."""
        was_below = self._found_weight < _MOST_WEIGHT
        is_falling = distance < 0.9 * self._recent
        self._recent += 0.15 * (distance - self._recent)
        change = _RATE * max(min(distance - 1, 0 if is_falling else 1), -1)
        self._found_weight = min(
            max(self._found_weight * math.exp(change), _LEAST_WEIGHT), _MOST_WEIGHT
        )
        if was_below and self._found_weight == _MOST_WEIGHT and self._fixed_weight is None:
            warnings.warn(
                "IndependencePenalty cannot bring the dependence down to chance, and its weight "
                f"has reached {_MOST_WEIGHT:g}, where it drowns the task. Check that its gradient "
                "reaches the optimiser, give the model more room, or set weight=",
                RemovalWarning,
                stacklevel=2,
            )

    def _export_statistics(self) -> dict[str, Tensor]:
        weight, recent = torch.tensor([self._found_weight, self._recent], dtype=torch.float64)
        return {
            "weight": weight,
            "recent": recent,
            "calls": torch.tensor(self._calls),
            "scores": self._scores,
        }

    def _restore_statistics(self, statistics: dict[str, Tensor]) -> None:
        if statistics["scores"].shape != self._scores.shape:
            raise InputError("the state of this IndependencePenalty comes from other metadata")
        self._found_weight, self._calls = float(statistics["weight"]), int(statistics["calls"])
        self._scores, self._recent = statistics["scores"], float(statistics["recent"])

    def extra_repr(self) -> str:
        return f"weight={self._fixed_weight}, sample_size={self.sample_size}"


def _views(x: Tensor) -> list[Tensor]:
    """With entries of mean square 1. Gradients pass the scaling, so shrinking is no way out."""
    x = x - x.mean(dim=0)
    if len(x) < FEWEST_ROWS or not x.any():
        return []
    x = x / x.square().mean().sqrt()
    if len(x) < 2 * x.size(1) or x.size(1) == 1:
        return [x]
    wide = x.to(widest_float(x.device))
    covariance = wide.T @ wide / len(x) + _RIDGE * torch.eye(x.size(1)).to(wide)
    root = torch.linalg.cholesky(covariance)
    white = torch.linalg.solve_triangular(root, wide.T, upper=False).T.to(x)
    return [x, white / white.square().mean().sqrt()]

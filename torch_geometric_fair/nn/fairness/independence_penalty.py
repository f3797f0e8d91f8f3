import math
import warnings

import numpy as np
import torch
from torch import Tensor
from torch_geometric.typing import Adj
from torch_geometric.utils import is_sparse

from torch_geometric_fair.metadata.attributes import Kinds, Metadata, as_attributes
from torch_geometric_fair.metadata.contrasts import FEWEST_ROWS, Contrasts
from torch_geometric_fair.metadata.span import as_matrix, widest_float
from torch_geometric_fair.nn.fairness.dependence import KERNELS, Dependence, damped, excess, pooled
from torch_geometric_fair.nn.fairness.task_gradient import watch
from torch_geometric_fair.nn.projection.statistics_module import StatisticsModule
from torch_geometric_fair.utils.adjacency import as_edges
from torch_geometric_fair.utils.checks import check_at_least, check_index, check_non_negative
from torch_geometric_fair.utils.distributed import rank, sum_over_processes, world_size
from torch_geometric_fair.utils.errors import DivergenceError, InputError, RemovalWarning

_AUDITED_ROWS = 5000  # chance is that of a sample this large
# The weight is a multiple of the task's scale. Beyond the knee, more costs much and buys little.
_FIRST_MULTIPLE, _LEAST_MULTIPLE, _KNEE = 1.0, 0.1, 1.5
_PLAIN, _MOST_MULTIPLE = 0.006, 8.0  # in small samples, only more than this takes it past the knee
_SCALE_RISES, _SCALE_FALLS = 0.2, 0.01  # how fast the scale follows what is measured
_SLACK = 2.0  # the scale may stay this many times as high
_RATE = 0.1  # the most that the weight's logarithm changes in a step
_STRONG = 0.12  # a dependence for which it rises at that rate even past the knee
# The weight rests at this score for each row, which a probe reads at an AUC of about 0.53, or for
# few rows at this score.
_NEGLIGIBLE, _NEGLIGIBLE_SCORE = 1e-3, 0.4
_FEWEST_CALLS, _NEAR = 20, 2.0
_PATIENCE, _STUCK = 100, 0.05  # calls, and a dependence
_MIRRORED = 0.5  # standard deviations below chance
_NODES_PER_FEATURE = 10  # with more, a model cannot tell them all apart
_RIDGE = 1e-7


class IndependencePenalty(StatisticsModule):
    r"""A loss term against any dependence of vectors on sensitive metadata, linear or not.

    .. code-block:: python

        loss = task_loss + penalty(z)

    It measures HSIC (Gretton et al., 2005) on a sample of rows, as they are and whitened, under
    kernels from linear to local. It aims at chance and not at 0: groups that are more alike than a
    random split mirror each other, which a probe can use. Nothing is proved, so audit the result,
    and apart on nodes that the penalty never saw.

    Call it once for each optimiser step. Its ``state_dict`` holds its weight and running scores,
    and no attribute. Under DDP every process must call it.

    Args:
        metadata: A vector, a matrix or a list of them, with a row for each node, as for
            :class:`MONETProjection`. Several attributes are also removed in combination.
        weight: Multiplies the dependence, which lies between about 0 and 1 for each kernel. By
            default it follows the gradient that the rest of the loss gives ``z``, and falls once
            the dependence is negligible.
        kind: ``'categorical'`` or ``'continuous'``, to override what the dtype says.
        sample_size: The most rows that a call compares. Its cost grows with their square.
        seed: The seed of the samples.
    """

    _format = 2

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
        self._multiple, self._calls = _FIRST_MULTIPLE, 0
        self._recent = self._scale = 0.0
        # For each view, and divided by the number of rows.
        self._scores = torch.zeros(2, KERNELS, sum(self._contrasts.widths))

    @property
    def weight(self) -> float:
        """The weight that the next call will use."""
        found = self._multiple * (self._scale or 1.0)
        return found if self._fixed_weight is None else self._fixed_weight

    @property
    def dependence(self) -> float:
        """The highest of its running scores: about 0 at chance, and 1 for groups that lie apart."""
        return max(float(pooled(self._scores, self._contrasts.widths).max()), 0.0)

    @property
    def is_near_chance(self) -> bool:
        """Whether its own recent scores are negligible. It is no audit, but tells early stopping
        which epochs may count."""
        return self._calls >= _FEWEST_CALLS and self._recent < _NEAR

    @property
    def has_settled(self) -> bool:
        """Whether it is near chance, or has had its time at the knee and left little."""
        has_pushed = self._calls >= _PATIENCE and self._multiple >= _KNEE
        return self.is_near_chance or (has_pushed and self.dependence < 2 * _PLAIN)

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
            x = x.to(torch.promote_types(x.dtype, torch.float32))
            value, gradient, radius = self._measure(x, nodes)
            weight = self.weight
            if gradient is None:
                return weight * value
            # Even a gradient of 0 is passed on, which keeps every process's graph the same.
            penalty = weight * (value + ((x - x.detach()) * gradient).sum())

        def rescale(pull: float) -> float:
            self._follow(pull * radius)
            return self.weight / weight

        if self.training and self._fixed_weight is None and radius:
            watch(penalty, x, weight * gradient, rescale)
        return penalty

    def mix(self, x: Tensor, edge_index: Adj, n_id: Tensor | None = None) -> Tensor:
        """Features for one training step, in which each node has some of a neighbour's of its own
        group. A model can then not hide the nodes one by one, which would not serve new ones.

        With over ten nodes for each feature, and in eval mode, it returns ``x`` as it is.

        Args:
            x: ``[num_nodes, channels]``, or the rows of a mini-batch.
            edge_index: The edges among those rows.
            n_id: The node of each row of a mini-batch.
        """
        is_wide = x.dim() == 2 and _NODES_PER_FEATURE * x.size(1) >= len(self._known)
        has_edges = is_sparse(edge_index) or edge_index.numel()
        if not (self.training and is_wide and has_edges and x.layout == torch.strided):
            return x
        nodes = self._nodes(x, n_id)
        generator = np.random.default_rng([self.seed, self._calls, rank(), 1])
        ends = as_edges(edge_index, len(x))[0].cpu()
        for each in self.attributes:
            if each.categorical:
                classes = each.values[nodes].nan_to_num(-1)
                ends = ends[:, classes[ends[0]] == classes[ends[1]]]
        heads, tails = ends.numpy()[:, generator.permutation(ends.size(1))]
        donors = np.arange(len(x))
        donors[tails] = heads
        shares = generator.random((len(x), 1))
        is_taken = torch.from_numpy(generator.random(x.shape, np.float32) < shares)
        return torch.where(is_taken.to(x.device), x[donors], x)

    def _measure(self, x: Tensor, nodes: Tensor) -> tuple[Tensor, Tensor | None, float]:
        """The dependence beyond chance, its gradient if one is wanted, and the rows' spread."""
        rows = x.detach().requires_grad_(x.requires_grad)
        views, radius = _views(rows)
        columns = self._contrasts.columns(nodes) if views else rows
        measured = [Dependence(view, columns) for view in views]
        gates = self._gates(measured, len(x), x.device).to(x) / max(len(x), 1)
        value, slope = x.new_zeros(()), 0 * rows.sum()
        for view, dependence, gate in zip(views, measured, gates, strict=False):
            value += (gate * dependence.scores).sum().clamp(min=0)
            if x.requires_grad:
                slope = slope + (view * damped(dependence.gradient(gate), view)).sum()
        return value, torch.autograd.grad(slope, rows)[0] if x.requires_grad else None, radius

    def _follow(self, scale: float) -> None:
        """The task's scale is what its loss would change by if every row moved by the spread."""
        rate = _SCALE_RISES
        if scale < self._scale:  # a task that is nearly learned must not let the attribute back in
            scale, rate = min(_SLACK * scale, self._scale), _SCALE_FALLS
        self._scale += (rate if self._scale else 1) * (scale - self._scale)

    def _sample(self, z: Tensor, n_id: Tensor | None) -> tuple[Tensor, Tensor]:
        """Rows of ``z`` and their nodes, each node once: a repeated one would look like a leak."""
        if not isinstance(z, Tensor) or not z.is_floating_point() or z.dim() == 0:
            raise InputError("z must be a tensor of floats, with a row for each node")
        nodes, places = self._nodes(z, n_id), self._known
        if n_id is not None:
            places = torch.from_numpy(np.unique(nodes, return_index=True)[1])
            places = places[self._contrasts.covered[nodes[places]]]
        nodes = nodes[places]
        if len(nodes) <= self.sample_size:
            return places, nodes
        generator = np.random.default_rng([self.seed, self._calls, rank()])
        chosen = torch.from_numpy(generator.choice(len(nodes), self.sample_size, replace=False))
        return places[chosen], nodes[chosen]

    def _nodes(self, z: Tensor, n_id: Tensor | None) -> Tensor:
        if n_id is None:
            if len(z) != len(self._contrasts):
                raise InputError(
                    f"z has {len(z)} rows, but metadata has {len(self._contrasts)}. For a "
                    "mini-batch pass n_id=batch.n_id"
                )
            return torch.arange(len(z))
        n_id = torch.as_tensor(n_id).cpu()
        if n_id.shape != z.shape[:1]:
            raise InputError(f"n_id has shape {list(n_id.shape)}, but z has {len(z)} rows")
        check_index("n_id", n_id, len(self._contrasts))
        return n_id.long()

    def _gates(self, measured: list[Dependence], rows: int, device: torch.device) -> Tensor:
        """How hard to push on each score, from 0 at chance to ±1. Also moves the weight."""
        local = torch.zeros_like(self._scores)
        for view, dependence in enumerate(measured):
            local[view] = dependence.scores.cpu()
        sums = torch.cat([local.flatten(), torch.tensor([self._scale, rows * bool(measured)])])
        sums = sum_over_processes(sums.to(device)).cpu()
        if world_size() > 1:
            self._scale = float(sums[-2]) / world_size()
        if sums[-1] == 0:
            return local
        # A score grows with the rows. Small samples are averaged, to be as sure as a large one.
        audited = min(len(self._known), _AUDITED_ROWS)
        share = min(float(sums[-1]) / world_size() / audited, 1.0)
        novelty = max(share**2, 0.1, 1 / (self._calls + 1))
        scores = self._scores.to(sums).lerp(sums[:-2].view_as(local) / sums[-1], novelty)
        noise = math.sqrt(novelty / (2 - novelty) / world_size()) / share
        rows_worth, widths = audited / max(noise, 1.0), self._contrasts.widths
        over = excess(scores * rows_worth, widths, level=0.0)
        if self._calls > 2 * _PATIENCE:  # over time, pushes from one side mirror the groups
            over -= excess(-scores * rows_worth, widths, level=_MIRRORED).clamp(max=1)
        if self.training and torch.is_grad_enabled():
            self._scores, self._calls = scores, self._calls + 1
            # No weight can still the samples' own noise, so it must not rise in answer to it.
            unseen = math.sqrt(1 - share**2)
            unsure = (2 + math.log(len(widths)) / 2) * min(noise, 1) * unseen
            least = max(_NEGLIGIBLE_SCORE * len(widths) ** 0.5, unsure)
            negligible = max(_NEGLIGIBLE, least / rows_worth)
            self._adapt(float(pooled(scores, widths).max()) / negligible, _PLAIN * unseen)
        return over / over.max().clamp(min=1)

    def _adapt(self, distance: float, plain: float) -> None:
        """At a ``distance`` of 1 the dependence is negligible. While it falls, the weight waits."""
        is_falling = distance < 0.9 * self._recent
        self._recent += 0.15 * (distance - self._recent)
        if self._multiple > _KNEE and plain:
            distance = min(distance, self.dependence / plain)
        change = _RATE * max(min(distance - 1, 0 if is_falling else 1), -1)
        if self._multiple >= _KNEE and plain:  # a weak remainder is worth no haste
            change = min(change, _RATE * (self.dependence / _STRONG) ** 2)
        ceiling = _MOST_MULTIPLE if self.dependence > plain else max(self._multiple, _KNEE)
        self._multiple = min(max(self._multiple * math.exp(change), _LEAST_MULTIPLE), ceiling)
        if self._calls == 2 * _PATIENCE and self._fixed_weight is None and self.dependence > _STUCK:
            warnings.warn(
                f"IndependencePenalty cannot bring the dependence down: after {self._calls} steps "
                f"it is {self.dependence:.2f}. Check that its gradient reaches the optimiser, give "
                f"the model more room, or set a weight= above {self.weight:.2g}",
                RemovalWarning,
                stacklevel=2,
            )

    def _export_statistics(self) -> dict[str, Tensor]:
        numbers = {"weight": self._multiple, "scale": self._scale, "recent": self._recent}
        state = {name: torch.tensor(each, dtype=torch.float64) for name, each in numbers.items()}
        return state | {"calls": torch.tensor(self._calls), "scores": self._scores}

    def _restore_statistics(self, statistics: dict[str, Tensor]) -> None:
        if statistics["scores"].shape != self._scores.shape:
            raise InputError("the state of this IndependencePenalty comes from other metadata")
        self._scale = float(statistics.get("scale", 0))  # format 1 has none
        self._multiple, self._calls = float(statistics["weight"]), int(statistics["calls"])
        self._scores, self._recent = statistics["scores"], float(statistics["recent"])

    def extra_repr(self) -> str:
        return f"weight={self._fixed_weight}, sample_size={self.sample_size}"


def _views(x: Tensor) -> tuple[list[Tensor], float]:
    """With entries of mean square 1, and the rows' distance from their mean. Gradients pass the
    scaling, so shrinking is no way out."""
    if len(x) < FEWEST_ROWS or torch.equal(x, x[:1].expand_as(x)):
        return [], 0.0
    largest = x.detach().abs().max()  # first to a range in which sums and squares stay finite
    x = x / largest
    x = x - x.mean(dim=0)
    spread = x.square().mean().sqrt()
    x, radius = x / spread, float(largest) * float(spread.detach()) * x.size(1) ** 0.5
    if len(x) < 2 * x.size(1) or x.size(1) == 1:
        return [x], radius
    wide = x.to(widest_float(x.device))
    covariance = wide.T @ wide / len(x) + _RIDGE * torch.eye(x.size(1)).to(wide)
    root = torch.linalg.cholesky(covariance)
    white = torch.linalg.solve_triangular(root, wide.T, upper=False).T.to(x)
    return [x, white / white.square().mean().sqrt()], radius

import warnings
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor
from torch.nn import Embedding, Module
from torch_geometric.nn import VGAE

from torch_geometric_fair.lightning.core.base_module import finished_step
from torch_geometric_fair.lightning.core.finishing_module import FinishingModule
from torch_geometric_fair.lightning.core.keep_best import KeepBest
from torch_geometric_fair.lightning.core.row_adagrad import RowAdagrad
from torch_geometric_fair.lightning.links.batch import LinkBatch
from torch_geometric_fair.lightning.links.encoding import as_vectors, call_encoder
from torch_geometric_fair.lightning.links.link_predictor_data_module import LinkPredictorDataModule
from torch_geometric_fair.lightning.links.losses import LOSSES, squared_norms
from torch_geometric_fair.lightning.links.pyg_link_data import PyGLinkData
from torch_geometric_fair.lightning.links.removal import Penalties, Removal
from torch_geometric_fair.lightning.links.sides import Vectors
from torch_geometric_fair.lightning.links.spectral_start import spectral_start
from torch_geometric_fair.lightning.links.table_step import table_step
from torch_geometric_fair.metadata.attributes import Metadata
from torch_geometric_fair.metrics.links.list_metrics import source_scores
from torch_geometric_fair.metrics.links.top_targets import Lists, best_lists, dot_products
from torch_geometric_fair.settings.recommend import THOROUGH, RecommendSettings
from torch_geometric_fair.utils.checks import (
    check_at_least,
    check_choice,
    check_non_negative,
    check_positive,
)
from torch_geometric_fair.utils.errors import DivergenceError, InputError, RemovalWarning
from torch_geometric_fair.utils.pairs import Pairs, row_lengths, with_loops

_VALIDATED_SOURCES = 3000
_DECAY = {"softmax": THOROUGH.regularizations[0], "bpr": 0.1}
_ADAM_LR, _FIRST_SUM = 0.01, 1e-3


class LinkPredictorModule(FinishingModule):
    """Trains an encoder so that linked nodes have a high dot product. It takes its batches from a
    :class:`LinkPredictorDataModule`, or its graph and splits from PyG's ``LightningLinkData``.

    Logs ``train_loss`` and, with the prefixes ``val_`` and ``test_``, ``ndcg`` and ``recall`` at
    ``k``, over all targets; validation takes up to 3,000 sources. ``Trainer.predict`` gives one
    batch, ``(targets, scores)``, with each source's best ``k`` targets that it has no link to.
    Checkpoints hold no attribute, so pass ``encoder``, ``monet`` and ``independence`` again.

    Args:
        encoder: An ``Embedding`` or a ``LightGCN`` with a row for each node, the node types in
            their order; a ``GAE`` or ``VGAE``; or a GNN, also one from ``to_hetero``.
        loss: ``'softmax'``, over sampled targets, or ``'bpr'``.
        monet: Metadata to project out, with the mean kept, since it carries popularity. It has a
            row for each node. In a ``HeteroData`` it describes the sources, or is a dict by type.
        independence: A penalty on the same rows, or a dict of them by node type. An
            ``Embedding``'s rows go through the removal of :class:`Independence` at the end. For
            another encoder the module logs ``independence_weight``, ``independence_dependence``
            and, for up to a tenth of the nodes that it keeps from the penalty, ``val_probe_auc``.
        lr: By default 0.1 for an ``Embedding``, with row-wise Adagrad, and else 0.01, with Adam.
        regularization: The weight of each output's squared length, times the root of its degree,
            against the loss summed over links. By default 0.6 with softmax, and 0.1 with BPR.
        k: The length of the lists.
        patience: Stop after this many validations without a higher NDCG, and end on the best.
            Epochs before a penalty has settled do not count. ``None`` runs all epochs.
        spectral_start: Whether the first fit overwrites an ``Embedding`` with the graph's leading
            singular vectors. Turn it off to start from vectors of your own.
        forward: ``forward(encoder, graph)`` gives the vectors, for another kind of encoder.
        fused: Whether an ``Embedding`` with the softmax loss may use the fused CPU step.
    """

    needs_start: Tensor
    _pyg_data: PyGLinkData | None = None

    def __init__(
        self,
        encoder: Module,
        loss: Literal["softmax", "bpr"] = "softmax",
        *,
        monet: Metadata = None,
        independence: Penalties = None,
        lr: float | None = None,
        regularization: float | None = None,
        k: int = RecommendSettings.top,
        patience: int | None = 5,
        spectral_start: bool = True,
        forward: Callable[[Module, Any], Any] | None = None,
        fused: bool = True,
    ) -> None:
        super().__init__()
        check_choice(LOSSES, loss=loss)
        self._is_table = type(encoder) is Embedding and forward is None and encoder.max_norm is None
        lr = (RecommendSettings.lr if self._is_table else _ADAM_LR) if lr is None else lr
        regularization = _DECAY[loss] if regularization is None else regularization
        check_positive(lr=lr)
        check_non_negative(regularization=regularization)
        check_at_least(1, k=k, patience=1 if patience is None else patience)
        self.save_hyperparameters(ignore=["encoder", "monet", "independence", "forward"])
        self.encoder = encoder
        self.removal = Removal(monet, independence)
        self.loss, self.lr, self.regularization = loss, lr, regularization
        self.k, self.patience, self.fused = k, patience, fused
        self._call = forward or call_encoder
        self.register_buffer("needs_start", torch.tensor(spectral_start and self._is_table))

    @property
    def reads_graph(self) -> bool:
        """Whether the encoder passes messages, so that a batch must bring the graph."""
        return not self._is_table

    def forward(self, data: LinkPredictorDataModule) -> Vectors:
        """Every node's vector: a matrix, or for a ``HeteroData`` a dict by node type.

        Args:
            data: Its graph, without the held-out links, passes the messages.
        """
        data = PyGLinkData(data) if hasattr(data, "input_train_edges") else data
        graph = data.graph.clone().to(self.device) if self.reads_graph else None
        return self._encode(graph, data)

    def setup(self, stage: str) -> None:
        super().setup(stage)
        if hasattr(source := getattr(self.trainer, "datamodule", None), "input_train_edges"):
            self._pyg_data = PyGLinkData(source)
            self._pyg_data.attach(self.trainer)

    def teardown(self, stage: str) -> None:
        if self._pyg_data is not None:
            self._pyg_data.detach()
            self._pyg_data = None

    def configure_optimizers(self) -> torch.optim.Optimizer:
        if self._is_table:
            return RowAdagrad(self.parameters(), lr=self.lr, initial_sum=_FIRST_SUM)
        return torch.optim.Adam(self.parameters(), lr=self.lr)

    def configure_callbacks(self) -> list[pl.Callback]:
        # The best lists come before the penalty has done its work.
        counts = None if self._is_table else self.removal.has_settled
        return [] if self.patience is None else [KeepBest("val_ndcg", self.patience, counts)]

    @torch.no_grad()
    def on_fit_start(self) -> None:
        self.train()
        if not self._is_table:
            return
        table, data, sides = self._table, self._data, self._data.sides
        as_vectors(table, sides)  # the kernels do not check bounds
        if self.needs_start:
            start = spectral_start(
                data.weighted_train, sides.is_one_sided, table.size(1), data.seed
            )
            for rows, vectors in zip((sides.sources, sides.targets), start, strict=True):
                table[rows] = vectors.to(table)
            self.needs_start = torch.tensor(False, device=self.device)
        self.removal.attach(table, sides)

    def on_train_start(self) -> None:
        if not self._is_table:
            self.removal.hold_out(
                self.encoder, getattr(self._data.graph, "x", None), self._data.sides
            )
        elif self.global_step == 0:
            self.removal.project_tables()

    def training_step(self, batch: LinkBatch, batch_idx: int) -> Tensor:
        sides, count = self._data.sides, len(batch.targets)
        takes_kernel = self._is_table and self.fused and self.loss == "softmax"
        if takes_kernel and count and (optimizer := self._kernel_optimizer()):
            total = table_step(self._table, optimizer, sides, batch, self.regularization)
            self._record_loss(torch.tensor(total), count)
            return finished_step(total)

        if self._is_table:
            z = sides.by_type(self._table)
        else:
            z = self._encode(self.removal.mixed(batch.graph), self._data)
        sources, targets = sides.of(z)
        own = sources.index_select(0, batch.sources)
        loss = LOSSES[self.loss](own, targets, batch)
        self._record_loss(loss, count)
        loss = loss + self.regularization * squared_norms(own, targets, batch)
        if self._is_table:
            return loss * self.trainer.world_size  # DDP averages, and the loss is a sum
        loss = loss * self.trainer.num_training_batches * self.trainer.world_size
        loss = loss / self._data.pairs("train").nnz + self.removal.penalty(z, sides, self)
        if isinstance(self.encoder, VGAE):
            loss = loss + self.encoder.kl_loss() / sides.num_nodes
        return loss

    def on_train_batch_end(self, outputs: Any, batch: Any, batch_idx: int) -> None:
        if self._is_table and batch_idx + 1 == self.trainer.num_training_batches:
            self.removal.project_tables()

    def _finish(self) -> None:
        if self._is_table:
            self.removal.finish(self.trainer)

    def on_train_end(self) -> None:
        super().on_train_end()
        self.removal.detach()
        if not self._is_table and not self.removal.has_settled():
            warnings.warn(
                "training ended before the independence penalty had settled; train for more "
                "steps, and audit the result",
                RemovalWarning,
                stacklevel=1,
            )

    def validation_step(self, batch: dict[str, Any], batch_idx: int) -> None:
        data = self._data
        self._evaluate("val", batch["graph"], data.pairs("val"), data.pairs("train"))
        if self.removal.penalties and not self._is_table:
            self.removal.log_probes(self._encode(batch["graph"], data), data.sides, self)

    def test_step(self, batch: dict[str, Any], batch_idx: int) -> None:
        data = self._data
        seen = data.pairs("train") + data.pairs("val")
        self._evaluate("test", batch["graph"], data.pairs("test"), seen)

    def predict_step(self, batch: dict[str, Any], batch_idx: int) -> Lists:
        data = self._data
        seen = data.pairs("train") + data.pairs("val") + data.pairs("test")
        return self._lists(batch["graph"], np.arange(seen.shape[0]), seen)

    @property
    def _data(self) -> LinkPredictorDataModule:
        data = getattr(self.trainer, "datamodule", None)
        data = self._pyg_data if self._pyg_data and self._pyg_data.source is data else data
        if not isinstance(data, LinkPredictorDataModule):
            raise InputError("a LinkPredictorModule needs a LinkPredictorDataModule")
        return data

    @property
    def _table(self) -> Tensor:
        assert isinstance(self.encoder, Embedding)
        return self.encoder.weight

    def _encode(self, graph: Any, data: LinkPredictorDataModule) -> Vectors:
        z = as_vectors(self._call(self.encoder, self._cast(graph)), data.sides)
        return self.removal.project(z, data.sides, self._is_table)

    def _lists(self, graph: Any, rows: np.ndarray, seen: Pairs) -> Lists:
        sides = self._data.sides
        vectors = [x.detach().float().cpu() for x in sides.of(self._encode(graph, self._data))]
        if not all(each.isfinite().all() for each in vectors):
            raise DivergenceError("the embeddings hold NaN or infinity; lower the learning rate")
        tiles = dot_products(*(each.numpy() for each in vectors))
        return best_lists(tiles, rows, with_loops(seen) if sides.is_one_sided else seen, self.k)

    def _evaluate(self, stage: str, graph: Any, held: Pairs, seen: Pairs) -> None:
        rows = np.flatnonzero(row_lengths(held))
        if stage == "val":
            rows = np.random.default_rng(0).permutation(rows)[:_VALIDATED_SOURCES]
        recall, ndcg = source_scores(self._lists(graph, rows, seen).targets.numpy(), held[rows])
        scores = {f"{stage}_recall": float(recall.mean()), f"{stage}_ndcg": float(ndcg.mean())}
        self.log_dict(scores, batch_size=1, sync_dist=True, prog_bar=True)

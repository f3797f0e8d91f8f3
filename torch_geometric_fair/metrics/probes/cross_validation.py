"""Trains probes on some folds, and collects their scores on the others."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import product

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

from torch_geometric_fair.kernels.core.threads import thread_map
from torch_geometric_fair.metrics.probes.learners import LEARNERS, Lesson
from torch_geometric_fair.metrics.probes.targets import Target

_thread_pools = cache(ThreadpoolController)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The matrices are too small to gain from threads of their own, which stall a busy machine."""
    with _thread_pools().limit(limits=1, user_api="blas"):
        yield


@contextmanager
def torch_blas_threads() -> Iterator[None]:
    """NumPy gets as many threads as torch was given."""
    with _thread_pools().limit(limits=torch.get_num_threads(), user_api="blas"):
        yield


def held_out_scores(
    probe: str, views: dict[str, np.ndarray], target: Target, seed: int
) -> dict[str, np.ndarray]:
    """For each view, every row's scores from a model that did not train on its fold."""
    folds = target.folds
    scores = {view: np.zeros(target.columns.shape) for view in views}
    order = np.random.default_rng(seed).permutation(len(folds))

    def run(job: tuple[str, int]) -> None:
        view, fold = job
        x, train, test = views[view], order[folds[order] != fold], folds == fold
        lesson = Lesson(
            x[train], target.columns[train], target.weights[train], target.are_classes, seed
        )
        with _thread_pools().select(user_api="openmp").limit(limits=1):  # it is set for each thread
            scores[view][test] = LEARNERS[probe](lesson, x[test])

    with one_blas_thread(), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        thread_map(run, product(views, np.unique(folds).tolist()))
    return scores

import numpy as np
import pytest

from torch_geometric_fair.metrics import list_leakage
from torch_geometric_fair.metrics.links.offsets import lists_with
from torch_geometric_fair.metrics.links.top_targets import dot_products
from torch_geometric_fair.mixing.lists import Balancer, Plan
from torch_geometric_fair.mixing.secret import Secret
from torch_geometric_fair.utils.pairs import as_pairs, row_lengths


def balancer(num_targets):
    """The vectors are noise. Each group has seen more of one half of the popular targets."""
    generator, group, ranks = np.random.default_rng(0), np.arange(1200) % 2, np.arange(num_targets)
    odds = np.where(group[:, None] == ranks % 2, 6, 2) / (ranks + 7)
    seen = as_pairs(np.nonzero(generator.random(odds.shape) < odds), odds.shape)
    sources, targets = (generator.normal(size=(n, 4)).astype(np.float32) for n in odds.shape)
    sources[:, 0], targets[:, 0] = 5, -np.log(ranks + 7)
    everything = np.full(num_targets, True)
    return Balancer(sources, targets, everything, seen, group, group >= 0, 10, Secret(0, group))


def lists(job, offsets, seen):
    tiles = dot_products(job.sources, job.targets)
    return lists_with(offsets, tiles, np.arange(1200), seen, 10).targets


def test_lists_that_tell_by_what_they_leave_out_are_hidden():
    job = balancer(200)
    (offsets, withheld), _ = job.search(0.6)
    assert list_leakage(lists(job, None, job.seen), job.classes)["value"] > 0.85
    assert list_leakage(lists(job, offsets, job.seen + withheld), job.classes)["value"] < 0.6


@pytest.mark.parametrize("num_targets", [16, 200])
def test_withholding_cuts_no_list_short(num_targets):
    job = balancer(num_targets)
    withheld = job.fitted(Plan(3, has_offsets=False)).withheld
    assert withheld.nnz > 0 == (withheld * job.seen).nnz
    lengths = (lists(job, None, job.seen + withheld) >= 0).sum(dim=1)
    assert lengths.tolist() == (num_targets - row_lengths(job.seen)).clip(max=10).tolist()

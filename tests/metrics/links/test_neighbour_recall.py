import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics.pairwise import cosine_similarity

from torch_geometric_fair.metrics.links.neighbour_recall import neighbour_recalls


@given(st.integers(0, 1000), st.booleans())
def test_recall_is_that_of_a_dense_ranking(seed, has_sides):
    generator, nodes = np.random.default_rng(seed), np.arange(160)
    x, groups = generator.normal(size=(160, 3)), generator.choice([0, 1, np.nan], 160)
    sides = nodes % 2 if has_sides else None
    allowed = (nodes[:, None] + nodes) % 2 == 1 if has_sides else nodes[:, None] != nodes
    draw = np.triu(generator.random((160, 160)) * allowed)
    held, train = draw > 0.95, (draw > 0.8) & (draw <= 0.95)
    edges = [np.stack(each.nonzero()) for each in (held, train)]
    found = neighbour_recalls(x.astype(np.float32), *edges, [None, groups], 0, sides)

    for estimate, rivals in zip(
        found, (allowed, allowed & (groups[:, None] == groups)), strict=True
    ):
        scores = np.where(rivals & ~(train | train.T), cosine_similarity(x), -np.inf)
        wanted = (held | held.T) & rivals
        hits = np.take_along_axis(wanted, np.argsort(-scores)[:, :20], axis=1).sum(axis=1)
        counted = wanted.any(axis=1)
        expected = (hits[counted] / wanted.sum(axis=1)[counted]).mean()
        assert estimate.mean.value == pytest.approx(expected, abs=0.005)
    for group, recall in found[1].by_group.items():
        own = counted & (groups == group)
        assert recall == pytest.approx((hits[own] / wanted.sum(axis=1)[own]).mean(), abs=0.01)

import copy

import pytest
import torch

from torch_geometric_fair.audit import audit_embeddings
from torch_geometric_fair.nn import IndependencePenalty, MONETProjection

ROWS = 480
GROUP = torch.arange(ROWS) % 2


def nearest_free(x, penalty, steps=120, scale=1.0, layer=None, batch_size=None):
    """The task is to stay near ``x``."""
    z, layer = torch.nn.Parameter(x.clone()), layer or torch.nn.Identity()
    optimizer = torch.optim.Adam([z], lr=0.03)
    for _ in range(steps):
        n_id = None if batch_size is None else torch.randint(ROWS, (batch_size,))
        rows = slice(None) if n_id is None else n_id
        out = layer(z)[rows]
        optimizer.zero_grad()
        (scale * (out - x[rows]).square().mean() + penalty(out, n_id=n_id)).backward()
        optimizer.step()
    return layer(z).detach()


def leaks(z, metadata):
    return audit_embeddings(z, metadata).to_dict()["leakage"]["finding"] == "leaks"


def spread_apart():
    return torch.randn(ROWS, 4) * torch.stack([1 + 1.5 * GROUP, *torch.ones(3, ROWS)], dim=1)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"scale": 1000.0, "steps": 200},
        {"batch_size": 240, "steps": 250},
    ],
    ids=str,
)
def test_it_finds_its_own_weight_and_leaves_the_rest(options):
    x = spread_apart()
    z = nearest_free(x, IndependencePenalty(GROUP), **options)
    assert 0.45 < audit_embeddings(z, GROUP).strongest_probe_auc < 0.6
    assert (z - x)[:, 1:].square().mean() < 0.1


def test_long_training_leaves_the_means_as_far_apart_as_a_random_split_has_them():
    def gap(z):
        return (z[1::2] - z[::2]).mean(dim=0).square().mean() / (4 / ROWS)  # 1 by chance

    x = torch.randn(ROWS // 2, 8).repeat_interleave(2, dim=0) + 0.3 * torch.randn(ROWS, 8)
    assert gap(x) < 0.2
    assert 0.4 < gap(nearest_free(x, IndependencePenalty(GROUP, 2.0), 400)) < 2


@pytest.mark.parametrize("steps", [120, 400])
def test_after_an_exact_projection_only_the_reversed_linear_probes_read_it(steps):
    layer = MONETProjection(metadata=GROUP, keep_mean=True)
    z = nearest_free(spread_apart(), IndependencePenalty(GROUP), steps, layer=layer)
    (found,) = audit_embeddings(z, GROUP).to_dict()["leakage"]["attributes"]
    assert max(probe["auc"]["value"] for probe in found["probes"]) < 0.6


@pytest.mark.parametrize("form", ["classes", "a number", "an intersection", "unknowns"])
def test_it_takes_all_that_metadata_can_be(form):
    x, metadata, judged = spread_apart(), GROUP, None
    if form == "classes":
        metadata = torch.arange(ROWS) % 6
        x[:, 1] += metadata == 4
    elif form == "a number":
        metadata = 40 + 10 * x[:, 1].abs() + 5 * torch.randn(ROWS)
    elif form == "an intersection":
        other, x = torch.arange(ROWS) // 2 % 2, torch.randn(ROWS, 4)
        metadata, judged = [GROUP, other], GROUP ^ other
        x[:, 0] += 2 * judged
    else:
        metadata = GROUP.where(torch.arange(ROWS) < 360, -1)
    judged, z = (
        metadata if judged is None else judged,
        nearest_free(x, IndependencePenalty(metadata)),
    )
    assert leaks(x, judged)
    assert not leaks(z, judged)
    if form == "unknowns":
        assert torch.equal(z[360:], x[360:])


def test_it_does_not_push_below_chance():
    half = torch.randn(ROWS // 2, 4)
    z = half.repeat_interleave(2, dim=0).requires_grad_()  # the groups are equal
    value = IndependencePenalty(GROUP)(z)
    value.backward()
    assert value == 0
    assert not z.grad.any()


def test_the_noise_of_small_batches_does_not_raise_the_weight():
    z, penalty = torch.randn(5000, 4), IndependencePenalty(torch.arange(5000) % 2)
    for n_id in torch.randint(5000, (400, 64)):
        penalty(z[n_id], n_id)
    assert penalty.weight < 0.3


def test_a_call_touches_only_its_sample():
    group = torch.arange(100_000) % 2
    z = (torch.randn(100_000, 2) + group[:, None]).requires_grad_()
    IndependencePenalty(group, sample_size=100)(z).backward()
    assert z.grad.any(dim=1).sum() == 100


def test_a_fixed_weight_scales_it_and_eval_mode_changes_no_state():
    z, penalty = spread_apart(), IndependencePenalty(GROUP, 3.0).eval()
    before = copy.deepcopy(penalty.state_dict())
    assert penalty(z) == pytest.approx(3 * float(IndependencePenalty(GROUP, 1.0)(z)))
    assert penalty(z) > 0
    torch.testing.assert_close(penalty.state_dict(), before)


def test_it_resumes_exactly_from_a_state_without_the_attribute():
    z, first, second = spread_apart(), *(IndependencePenalty(GROUP, sample_size=99) for _ in "ab")
    for _ in range(5):
        first(z)
    second.load_state_dict(first.state_dict())
    assert [first(z) for _ in range(4)] == [second(z) for _ in range(4)]
    assert sum(tensor.numel() for tensor in first.state_dict().values()) < 20


@pytest.mark.parametrize("rows", [0, 3])
def test_a_tiny_batch_gives_zero_with_a_gradient(rows):
    z = torch.randn(rows, 4, requires_grad=True)
    value = IndependencePenalty(GROUP)(z, n_id=torch.arange(rows))
    value.backward()
    assert value == 0


def test_a_penalty_that_cannot_win_says_so():
    z, penalty = spread_apart()[:100] + 3 * GROUP[:100, None], IndependencePenalty(GROUP[:100])
    with pytest.warns(UserWarning, match="cannot bring the dependence down"):
        values = [penalty(z) for _ in range(220)]
    assert values[-1] == values[-2] < torch.inf


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="480 classes among 480 nodes"):
        IndependencePenalty(torch.arange(ROWS))
    with pytest.warns(UserWarning, match=r"such as \['7'\]. They are too small to match"):
        penalty = IndependencePenalty(GROUP.index_fill(0, torch.arange(2), 7))
    with pytest.raises(ValueError, match="For a mini-batch pass n_id"):
        penalty(torch.randn(9, 4))
    with pytest.raises(ValueError, match="outside the range"):
        penalty(torch.randn(1, 4), n_id=torch.tensor([ROWS]))
    with pytest.raises(RuntimeError, match="NaN or infinity"):
        penalty(torch.full((ROWS, 4), torch.nan))


def trained_weight(loss_of, penalties=1, steps=30):
    torch.manual_seed(0)
    x = spread_apart()
    z, found = torch.nn.Parameter(x + 0.1), [IndependencePenalty(GROUP) for _ in range(penalties)]
    for _ in range(steps):
        out = z * 1
        (loss_of(out, x) + sum(penalty(out) for penalty in found)).backward()
    return found[0].weight


@pytest.mark.parametrize("scale", [1e-4, 1e6])
def test_the_weight_follows_the_scale_of_the_loss(scale):
    plain = trained_weight(lambda z, x: (z - x).square().mean())
    scaled = trained_weight(lambda z, x: scale * (z - x).square().mean())
    assert scaled == pytest.approx(scale * plain, rel=0.05)


def test_the_task_is_seen_in_other_rows_and_beside_another_penalty():
    def loss(z, x):
        return 100 * (z[:50] - x[:50]).square().mean()

    # Each of the 50 rows has a gradient of length 100 * 2 * 0.2 / 200, and the rows' spread is 2.6.
    most = 8 * 50 * 0.2 * 2.6
    assert most / 8 < trained_weight(loss) < 1.1 * most
    assert trained_weight(loss, penalties=2) == pytest.approx(trained_weight(loss), rel=0.01)


def test_a_long_training_does_not_raise_the_weight():
    def loss(z, x):
        return (z - x).square().mean()

    assert trained_weight(loss, steps=150) == pytest.approx(trained_weight(loss, steps=50))


def test_on_many_nodes_the_weight_does_not_shoot_up_before_the_model_can_answer():
    def weight(steps):
        torch.manual_seed(0)
        group = torch.arange(1000) % 2
        z = torch.nn.Parameter(torch.randn(1000, 4) + 0.2 * group[:, None])
        penalty = IndependencePenalty(group, sample_size=400)
        for _ in range(steps):
            out = z * 1
            (out.sum() + penalty(out)).backward()
        return penalty.weight

    assert 0.9 < weight(50) / weight(10) < 1.6


def test_the_weight_stays_while_the_task_is_being_learned():
    def fading(z, x):
        return (0.6 + 0.4 * (next(steps) < 50)) * (z - x).square().mean()

    steps = iter(range(150))
    steady = trained_weight(lambda z, x: (z - x).square().mean(), steps=50)
    assert trained_weight(fading, steps=150) == pytest.approx(steady)


@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_the_scale_of_the_vectors_does_not_matter(scale):
    x = spread_apart()
    z = (scale * x).requires_grad_()
    value = IndependencePenalty(GROUP, 1.0)(z)
    value.backward()
    assert value.item() == pytest.approx(float(IndependencePenalty(GROUP, 1.0)(x)), rel=1e-3)
    assert z.grad.isfinite().all()


def test_mix_takes_features_only_from_a_neighbour_of_the_same_group():
    x, nodes = torch.arange(ROWS)[:, None].expand(-1, 60).float(), torch.arange(ROWS)
    edge_index = torch.stack([torch.cat([(nodes + 1) % ROWS, (nodes + 2) % ROWS]), nodes.repeat(2)])
    penalty = IndependencePenalty(GROUP)
    distance = (penalty.mix(x, edge_index) - x) % ROWS
    assert distance.unique().tolist() == [0, 2]
    assert 0.4 < (distance == 2).float().mean() < 0.6
    assert torch.equal(penalty.mix(x[:, :4], edge_index), x[:, :4])
    assert torch.equal(penalty.eval().mix(x, edge_index), x)

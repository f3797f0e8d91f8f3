import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.nn import GraphSAGE, Sequential

from tests.helpers import trainer
from torch_geometric_fair import lightning
from torch_geometric_fair.nn import IndependencePenalty


def people(count=1500):
    group, x = torch.arange(count) % 2, torch.randn(count, 4)
    y = (x[:, 1] + 2 * group > 1).long()
    x[:, 0] += 4 * group
    is_trained = torch.arange(count) < count // 2
    edges = torch.randint(count, (2, 3 * count))
    return Data(x, edges, y=y, group=group, train_mask=is_trained, val_mask=~is_trained)


def test_a_penalty_without_an_encoder_is_refused():
    with pytest.raises(ValueError, match="independence needs encoder="):
        lightning.NodeClassifierModule(
            GraphSAGE(4, 2, 1), independence=IndependencePenalty(people().group)
        )


@pytest.mark.filterwarnings("ignore:training ended before")  # random links give it no knee
@pytest.mark.parametrize("job", ["classifier", "links"])
def test_a_module_logs_the_weight_and_a_probe_on_nodes_that_the_penalty_never_saw(job):
    data, found = people(), []
    for weight in (0.0, None):
        encoder, penalty = (
            GraphSAGE(4, 2, 1),
            IndependencePenalty(data.group, weight, sample_size=400),
        )
        seen = set()
        penalty.register_forward_pre_hook(lambda _, given, s=seen: s.update(given[1].tolist()))
        if job == "links":
            module = lightning.LinkPredictorModule(
                encoder, independence=penalty, lr=0.03, patience=None
            )
            feed = lightning.LinkPredictorDataModule(data, batch_size=500)
        else:
            model = Sequential("x, e", [(encoder, "x, e -> x"), torch.nn.Linear(2, 2)])
            module = lightning.NodeClassifierModule(
                model, "group", lr=0.03, independence=penalty, encoder=encoder
            )
            feed = lightning.NodeClassifierDataModule(data)
        steps = 100 if weight is None else 20  # the least that the docs ask for
        fitting = trainer(steps, check_val_every_n_epoch=steps)
        fitting.fit(module, feed)
        assert 1100 < len(seen) <= 1350
        found.append({name: float(each) for name, each in fitting.callback_metrics.items()})
    plain, cleaned = found
    assert plain["independence_weight"] == 0 < cleaned["independence_weight"]
    assert cleaned["independence_dependence"] < 0.1 * plain["independence_dependence"]
    assert cleaned["val_probe_auc"] < 0.65 < 0.7 < plain["val_probe_auc"]

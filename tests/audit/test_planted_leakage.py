import re

import pytest
import torch

from torch_geometric_fair.audit import audit_embeddings


def plant(form, x):
    group = torch.randint(2, (len(x),))
    if form == "linear":
        x[:, 0] += group
    elif form == "variance":
        x[:, 0] *= 1 + 1.5 * group
    elif form == "xor":
        group = (x[:, 0] * x[:, 1] > 0).long()
    else:
        group = torch.randint(5, (len(x),)).index_fill(0, torch.arange(12), 5)
        x[:12, 0] += 3
    return group


@pytest.mark.parametrize("form", ["linear", "variance", "xor", "rare class"])
def test_planted_leakage_is_found(form, tmp_path):
    x = torch.randn(600, 6)
    report = audit_embeddings(x, plant(form, x))
    assert report.to_dict()["leakage"]["finding"] == "leaks"
    assert not report.passes(0.6)
    if form == "rare class":
        assert re.search(r"AUC 0\.9\d for the worst class, “5”", report.save(tmp_path).read_text())

import torch

from torch_geometric_fair.nn.kge.candidate_scores import entity_vectors


def test_models_given_as_classes_start_in_common(graphs, trained):
    names = sorted(set(graphs["ann"].entities) & set(graphs["bo"].entities))
    ann, bo = (
        entity_vectors(trained[owner])[[graphs[owner].entities.index(name) for name in names]]
        for owner in ("ann", "bo")
    )
    ann, bo = ann - ann.mean(0), bo - bo.mean(0)
    assert torch.cosine_similarity(ann, bo).mean() > 0.2

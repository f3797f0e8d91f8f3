"""The few figures of a study that its summary shows."""

from torch_geometric_fair.audit.study import Study
from torch_geometric_fair.metrics.links.neighbour_recall import RECALLED


def leakage_figures(study: Study, others: str | None = None) -> dict[str, float]:
    """``others`` names the nodes of a study that is not the main one."""
    figures = {}
    linear = [a.linear_leakage for a in study.attributes if a.linear_leakage is not None]
    if linear and not others:
        figures["Linear leakage (R², 0 to 1)"] = max(linear)
    for attribute in study.attributes:
        if attribute.strongest is None:
            continue
        unit = f"({attribute.unit}, chance {attribute.chance:g})"
        name = f"{attribute.name}, {others}" if others else attribute.name
        if attribute.given_alone and attribute.without_given and not others:
            figures[f"{name}: from what is given alone {unit}"] = attribute.given_alone.value
            figures[f"{name}: from the embeddings in all {unit}"] = attribute.without_given.value
        name += ", beyond what is given" if attribute.given else ""
        figures[f"{name}: linear probe {unit}"] = attribute.probes[0].headline.value
        figures[f"{name}: strongest probe {unit}"] = attribute.strongest.reading.value
        if attribute.has_many_classes and attribute.worst_class:
            figures[f"{name}: worst class {unit}"] = attribute.worst_class.auc.value
    return figures


def utility_figures(study: Study) -> dict[str, float]:
    """The most telling one comes first."""
    utility = study.utility
    if utility is None:
        return {}
    edges = "held-out" if utility.held_out else "given"
    scores = {
        f"link AUC on {edges} edges": utility.link_auc,
        "task AUC": utility.task_auc,
        **{f"link AUC within one {name}": auc for name, auc in utility.link_auc_within.items()},
        f"recall@{RECALLED} of {edges} neighbours": utility.recall,
        **{f"recall@{RECALLED} within one {name}": r for name, r in utility.recall_within.items()},
    }
    figures = {
        "test MRR": utility.ranking["mrr"] if utility.ranking else None,
        **{name: score.value for name, score in scores.items() if score},
        "share of the variance kept": utility.variance_kept,
    }
    return {f"Utility: {name}": value for name, value in figures.items() if value is not None}


def side_by_side(columns: list[dict[str, float]]) -> list[list[str]]:
    return [
        [name, *(f"{column[name]:.3f}" if name in column else "n/a" for column in columns)]
        for name in (columns[-1] if columns else ())
    ]

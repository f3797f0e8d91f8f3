"""The few figures of a study that its summary shows."""

from torch_geometric_fair.audit.study import Study


def leakage_figures(study: Study, unseen: bool = False) -> dict[str, float]:
    figures = {}
    if study.relative_leakage is not None and not unseen:
        figures["Linear leakage ‖MᵀW‖ / (‖M‖ ‖W‖)"] = study.relative_leakage
    for attribute in study.attributes:
        if attribute.strongest:
            unit = f"{'AUC' if attribute.is_categorical else 'R²'}, chance {attribute.chance:g}"
            name = f"{attribute.name}, unseen nodes" if unseen else attribute.name
            for title, score in (
                ("linear", attribute.probes[0]),
                ("strongest", attribute.strongest),
            ):
                figures[f"{name}: {title} probe ({unit})"] = score.headline.value
    return figures


def utility_figures(study: Study) -> dict[str, float]:
    """The most telling one comes first."""
    utility = study.utility
    if utility is None:
        return {}
    aucs = {
        f"link AUC on {'held-out' if utility.held_out else 'given'} edges": utility.link_auc,
        "task AUC": utility.task_auc,
        **{f"link AUC within one {name}": auc for name, auc in utility.link_auc_within.items()},
    }
    figures = {
        "test MRR": utility.ranking["mrr"] if utility.ranking else None,
        **{name: auc.value for name, auc in aucs.items() if auc},
        "share of the variance kept": utility.variance_kept,
    }
    return {f"Utility: {name}": value for name, value in figures.items() if value is not None}

"""The findings in plain words."""

from torch_geometric_fair.audit.attribute_study import (
    NEGLIGIBLE_AUC,
    NEGLIGIBLE_R2,
    AttributeStudy,
)
from torch_geometric_fair.audit.study import Study

PROBE_NAMES = {
    "linear": "linear",
    "mlp": "MLP",
    "rbf": "RBF SVM",
    "trees": "boosted trees",
    "neighbours": "nearest neighbours",
}


def headline(study: Study) -> str:
    if study.finding is None:
        return "No sensitive attribute was named, so nothing was removed or checked."
    worst = [attribute for attribute in study.attributes if attribute.finding == study.finding]
    names = " and ".join(f"“{attribute.name}”" for attribute in worst)
    if study.finding == "not found":
        return f"None of the probes could read {names} from these embeddings."
    if study.finding == "cannot tell":
        return f"The audit cannot tell whether these embeddings reveal {names}."
    if all(attribute.is_linearly_erased for attribute in worst):
        return f"Linear leakage is gone, but a probe can still read {names}."
    return f"These embeddings reveal {names}."


def on_unseen(study: Study) -> str:
    auc = study.strongest(categorical=True)
    if study.finding == "leaks":
        ending = "a probe succeeds" + (f" (AUC {auc:.2f})" if auc else "")
    else:
        ending = "no probe succeeds" if study.finding == "not found" else "the audit cannot tell"
    return f"On nodes that the debiasing never saw, {ending}."


def explanation(study: AttributeStudy) -> str:
    if study.is_linearly_erased:
        linear = "has no linear correlation with the embeddings beyond rounding error"
    else:
        linear = f"linearly explains {study.explained_variance:.2%} of the embeddings' variance"
    opening = f"“{study.name}” {linear}, over the {study.known_rows:,} nodes where it is known."
    if study.strongest is None:
        return f"{opening} There are too few labelled nodes to train a probe."

    score = study.strongest.headline
    unit, negligible = ("AUC", NEGLIGIBLE_AUC) if study.is_categorical else ("R²", NEGLIGIBLE_R2)
    if study.finding == "leaks":
        meaning = "Anyone with the embeddings and some known values can do the same."
        if study.strongest.class_aucs:
            name, best = max(study.strongest.class_aucs.items(), key=lambda item: item[1].low)
            meaning = f"The class “{name}” alone scores {best.value:.2f}. {meaning}"
    elif study.finding == "not found":
        meaning = "That is evidence, not proof: another model or more labels might do better."
    elif study.unprobed_classes:
        meaning = "Some classes could not be probed."
    else:
        meaning = f"That does not clearly beat chance, but {unit} {negligible} is not ruled out."
    return (
        f"{opening} The strongest probe ({PROBE_NAMES[study.strongest.probe]}) scores {unit} "
        f"{score.value:.2f} ({score.low:.2f} to {score.high:.2f}), where guessing gives "
        f"{study.chance:g} and a perfect reading 1. {meaning}"
    )

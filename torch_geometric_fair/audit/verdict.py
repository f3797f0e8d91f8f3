"""The findings in plain words."""

from dataclasses import dataclass

from torch_geometric_fair.audit.leakage.attribute_study import AttributeStudy
from torch_geometric_fair.audit.leakage.sample_size import MAX_PROBED_CLASSES
from torch_geometric_fair.audit.study import Study, worst_finding
from torch_geometric_fair.mixing.remove import Removal

PROBE_NAMES = {
    "linear": "linear",
    "mlp": "MLP",
    "rbf": "RBF SVM",
    "trees": "boosted trees",
    "neighbours_1": "the nearest neighbour",
    "neighbours_5": "5 nearest neighbours",
    "neighbours": "25 nearest neighbours",
    "quadratic": "quadratic",
    "linear_nine_tenths": "linear, knowing nine tenths",
    "linear_nearly_all": "linear, knowing all but 100",
}
_EXACT = (
    "An exact projection makes the groups' means equal, so someone who knows most people's values "
    "can solve for the rest."
)
_STRONG = {"AUC": 0.75, "R²": 0.25}


@dataclass(frozen=True)
class Wording:
    """What only the job that asked for the audit knows."""

    output: str = "these embeddings"
    remover: str | None = None  # the file that would clean new nodes
    remedy: str = "To remove it, run `pyg-fair filter` on these embeddings."
    are_all_people: bool = True  # or else a node without a value may be an item or a place
    needs_utility: bool = True  # or else the job measures its own


def remedy(command: str, removal: Removal | None) -> str:
    if removal is None:
        return f"To remove it, run `pyg-fair {command}` with `--debias nonlinear`."
    if removal.is_provable:
        return (
            "The proof covers known classes only: give the attribute for more people, as classes."
        )
    option = "--method" if command == "filter" else "--debias"
    return f"To leave nothing where the attribute is known, use `{option} provable`."


def covered(edgeless: int) -> str:
    return "embeddings.npz" + (
        f" but for its {edgeless:,} people without edges" if edgeless else ""
    )


def headline(study: Study, before: Study | None = None) -> list[str]:
    if study.finding is None:
        return ["No sensitive attribute was named, so nothing was removed or checked."]
    worst = [attribute for attribute in study.attributes if attribute.finding == study.finding]
    names = " and ".join(f"“{attribute.name}”" for attribute in worst) + beyond(worst[0])
    if study.finding == "not found":
        return [f"None of the tests could read {names} from these embeddings."]
    if all(each.few_unchecked for each in worst):
        counts = " and ".join(f"{each.few_unchecked:,}" for each in worst)
        return [
            f"None of the tests could read {names} from these embeddings, but they cannot tell "
            f"for the {counts} people in classes that are too small to check."
        ]
    if study.finding == "cannot tell":
        return [f"The audit cannot tell whether these embeddings reveal {names}."]
    is_slight = all(_size_of(each) == "slight" for each in worst)
    opening = f"These embeddings reveal {names}{', but only slightly' * is_slight}"
    aucs = [each and each.strongest(categorical=True) for each in (before, study)]
    if aucs[0] and aucs[1] and aucs[1] - 0.5 < (aucs[0] - 0.5) / 2:
        opening += f", {'and' if is_slight else 'though'} far less than before the removal"
    erased = [each for each in worst if each.is_linearly_erased]
    if erased == worst:
        opening = f"These embeddings still reveal {names}: only its simplest trace is gone"
    sizes = [_size_of_leak(each, len(worst) > 1) for each in worst]
    return [f"{opening}.", *sizes, *[_EXACT] * any(each.below_chance for each in erased)]


def reversal(study: AttributeStudy) -> str:
    is_reversed = study.strongest is not None and study.strongest.is_reversed
    return " once its answers are turned round" if is_reversed else ""


def beyond(study: AttributeStudy) -> str:
    if not study.given:
        return ""
    names = " and ".join(f"“{name}”" for name in study.given)
    return " beyond what is given" if study.given == ["given"] else f" beyond {names}"


def _size_of(study: AttributeStudy) -> str:
    assert study.strongest is not None
    worst = study.worst_class if study.has_many_classes else None
    of_class = worst.auc.value if worst and worst.beats_chance else 0.0
    highest = max(study.strongest.reading.value, of_class)
    if highest >= _STRONG[study.unit]:
        return "strong"
    return "moderate" if highest > study.negligible else "slight"


def _size_of_leak(study: AttributeStudy, named: bool) -> str:
    assert study.strongest is not None
    score, worst = study.strongest.reading, study.worst_class if study.has_many_classes else None
    figures = f"{study.unit} {score.value:.2f}"
    figures += f" for a probe{reversal(study)}" if reversal(study) else ""
    if worst:
        figures = f"AUC {worst.auc.value:.2f} for the worst class, “{worst.name}”, and "
        figures += f"{score.value:.2f} on average"
    subject = f"The leak of “{study.name}”" if named else "The leak"
    return f"{subject} is {_size_of(study)}: {figures}, where guessing gives {study.chance:g}."


def on_proof(reason: str, study: Study) -> list[str]:
    """``reason`` says why the provable removal ran, unless it was asked for."""
    parts = [f"{reason[0].upper()}{reason[1:]}." if reason else "The provable removal ran."]
    for each in study.attributes:
        hidden = f"“{each.name}”" if each.is_categorical else f"the bin of “{each.name}”"
        text = f"By its proof, no probe of any kind reads {hidden} where it was known"
        is_chance = each.finding == "leaks" and each.is_categorical and not each.given
        parts.append(text + ", so what the audit found is chance" * is_chance + ".")
    return parts


def on_unknown(count: int, stand_ins: Study | None) -> str:
    """``stand_ins`` are known people who went through the removal with their value hidden."""
    whom = f"the {count:,} people whose value is unknown"
    if stand_ins is None:
        return f"That says nothing about {whom}."
    return f"For {whom}, going by others whose value was hidden, {in_brief(stand_ins)}."


def on_unseen(study: Study, remover: str | None) -> str:
    """``remover`` is named where the embeddings themselves hold no such node."""
    if remover is None:
        return f"On people whom the removal never saw, {in_brief(study)}."
    return f"New people are another matter: through {remover} alone, {in_brief(study)}."


def in_brief(study: Study) -> str:
    auc, worst = study.strongest(categorical=True), study.worst_class
    unsure = [each for each in study.attributes if each.finding != "not found"]
    if unsure and all(each.few_unchecked for each in unsure):
        return "no probe succeeds, but some classes are too small to check"
    if study.finding != "leaks":
        return "no probe succeeds" if study.finding == "not found" else "the audit cannot tell"
    if auc is None or worst is None or not _leaks_classes(study):
        return f"a probe succeeds (R² {study.strongest(categorical=False):.2f})"
    by_class = f"; {worst.auc.value:.2f} for “{worst.name}”" if worst.auc.value > auc else ""
    return f"a probe succeeds (AUC {auc:.2f}{by_class})"


def _leaks_classes(study: Study) -> bool:
    return any(each.is_categorical and each.finding == "leaks" for each in study.attributes)


def next_step(attributes: list[tuple[str, AttributeStudy]], wording: Wording) -> str:
    """Each study comes after the words that say whom it is about."""
    finding = worst_finding(each for _, each in attributes)
    if finding == "leaks":
        return wording.remedy
    if finding == "cannot tell":
        prefix, unsure = next(pair for pair in attributes if pair[1].finding == finding)
        return prefix + too_few_rows(unsure, unsure.negligible)
    return (
        "Audit again whenever the embeddings change: this is evidence, not proof."
        if finding
        else ""
    )


def too_few_rows(study: AttributeStudy, limit: float) -> str:
    """Says what would let the audit decide at ``limit``."""
    name, (rows, max_rows) = f"“{study.name}”", study.rows_for(limit)
    if len(study.classes) > MAX_PROBED_CLASSES:
        return (
            f"{name} has {len(study.classes):,} classes, and the probes take {MAX_PROBED_CLASSES}: "
            "merge the smaller ones."
        )
    if rows is None or max_rows is None:
        if limit <= study.chance:
            return f"Chance alone scores over {limit:g}, with any number of people."
        held = f", in people who agree in {' and '.join(study.given)}" if study.given else ""
        return f"{name} does not vary among the people with a value{held}, so none can be compared."

    luck = "" if study.luck is None else f" (chance alone reaches {study.luck:.2f})"
    text = f"Too few people were probed to check {name} at {study.unit} {limit:g}"
    remedies = []
    if rows > study.known_rows:
        remedies.append(
            f"about {rows:,} people with a known value in place of {study.known_rows:,}"
        )
    if max_rows > study.max_rows or not remedies:
        remedies.append(f"--max-rows {max(max_rows, study.max_rows + 1)}")
    text += f"{luck if study.covers_classes(limit) else ''}: {', with '.join(remedies)} would do."
    if len(study.classes) > 2 and rows > study.known_rows:
        smallest = min(study.classes, key=study.classes.__getitem__)
        text += f" Merging small classes, such as “{smallest}”, helps too."
    return text


def explanation(study: AttributeStudy) -> str:
    if study.is_linearly_erased:
        linear = "has no linear correlation with the embeddings beyond rounding error"
    else:
        linear = f"linearly explains {study.explained_variance:.2%} of the embeddings' variance"
    opening = f"“{study.name}” {linear}, over the {study.known_rows:,} people for whom it is known."
    if study.given_alone and study.without_given:
        opening += (
            f" What is given reveals it at {study.unit} {study.given_alone.value:.2f}, and the "
            f"embeddings in all at {study.without_given.value:.2f}. What follows is beyond that."
        )
    if study.finding == "leaks":
        return f"{opening} Anyone with the embeddings and some known values can do as the probes."
    if study.luck is None:
        return opening
    return f"{opening} With this many people, chance alone reaches {study.luck:.2f}."

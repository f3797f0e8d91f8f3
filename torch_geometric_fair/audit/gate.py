"""Whether one attribute passes a limit on the AUC, and why."""

from dataclasses import dataclass

from torch_geometric_fair.audit import verdict
from torch_geometric_fair.audit.leakage.attribute_study import AttributeStudy
from torch_geometric_fair.audit.study import Study


@dataclass(frozen=True)
class AttributeCheck:
    study: AttributeStudy
    prefix: str = ""  # says whom the study is about
    is_proved: bool = False
    may_be_unsure: bool = False  # then only a leak counts against it

    def objection(self, limit: float) -> str | None:
        if self.may_be_unsure and self.study.finding != "leaks":
            return None
        found = _objection(self.study, limit)
        return found and self.prefix + found

    def leak(self, limit: float) -> str | None:
        found = None if self.is_proved else _leak(self.study, limit)
        return found and self.prefix + found

    def remarks(self, limit: float) -> list[str]:
        return [] if self.may_be_unsure else _remarks(self.study, limit)


def _objection(study: AttributeStudy, max_auc: float) -> str | None:
    limit = max_auc if study.is_categorical else study.negligible
    if study.strongest is None or study.finding == "cannot tell":
        return verdict.too_few_rows(study, min(limit, study.negligible))
    if not study.is_categorical:
        return _read_number(study) if study.finding == "leaks" else None
    is_unsure = study.strongest.reading.value > max_auc or not study.covers_classes(max_auc)
    return _leak(study, max_auc) or (verdict.too_few_rows(study, max_auc) if is_unsure else None)


def _leak(study: AttributeStudy, max_auc: float) -> str | None:
    if study.strongest is None or study.finding == "cannot tell":
        return None
    score, worst = study.strongest.reading, study.worst_class
    if not study.is_categorical:
        is_large = study.finding == "leaks" and score.value > study.negligible
        return _read_number(study) if is_large else None
    if score.value > max_auc and score.low > 0.5:
        return f"A probe reads “{study.name}” at AUC {score.value:.3f}{verdict.reversal(study)}."
    if worst and worst.beats_chance and worst.auc.value > max_auc:
        name = f"the class “{worst.name}” of “{study.name}”"
        return f"A probe reads {name} at AUC {worst.auc.value:.3f}."
    return None


def _read_number(study: AttributeStudy) -> str:
    assert study.strongest is not None
    score = study.strongest.reading.value
    return f"“{study.name}” is a number, and a probe reads it (R² {score:.3f})."


def _remarks(study: AttributeStudy, max_auc: float) -> list[str]:
    assert study.strongest is not None
    score = f"{study.unit} {study.strongest.reading.value:.3f}"
    found = [f"“{study.name}”{verdict.beyond(study)} scores {score}."]
    if study.finding == "leaks":
        found.append("It leaks, but within the limit.")
    highest = max(study.class_results, key=lambda each: each.auc.value, default=None)
    if highest and highest.auc.value > max_auc:
        found.append(
            f"Its class “{highest.name}” scores {highest.auc.value:.3f}, where chance reaches "
            f"{highest.luck:.3f} with {highest.rows:,} people."
        )
    return found


def scope(study: Study, unchecked: int, outside: Study | None, wording: verdict.Wording) -> str:
    """``outside`` is the study of a saved remover that none of the embeddings went through."""
    text, rows = f"The gate covers {wording.output}", study.shape[0]
    if unchecked:
        text += f", as measured on {rows - unchecked:,} people with a known value, of {rows:,}"
    if outside is None:
        return f"{text}."
    return (
        f"{text}. It does not cover {wording.remover}: on new people put through that alone, "
        f"{verdict.in_brief(outside)}."
    )

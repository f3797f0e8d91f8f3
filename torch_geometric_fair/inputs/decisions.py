"""Another system's decisions or scores, joined to people's groups and outcomes."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from torch_geometric_fair.audit.decisions.study import Decisions
from torch_geometric_fair.inputs.graph import node_spec
from torch_geometric_fair.inputs.outcomes import places_among, positive_of, read_classes
from torch_geometric_fair.io.tables import names as usual
from torch_geometric_fair.io.tables.choices import Choices
from torch_geometric_fair.io.tables.columns import read_column
from torch_geometric_fair.io.tables.header import HeaderChoice
from torch_geometric_fair.io.tables.id_column import named_id_columns
from torch_geometric_fair.io.tables.table import Table, holds_fractions
from torch_geometric_fair.metadata.groups import Groups, groups_of
from torch_geometric_fair.metadata.node_table import NodeTable, NodeTableSpec, read_node_table
from torch_geometric_fair.metrics.decisions.rates import Rates
from torch_geometric_fair.settings.audit import DecisionSettings
from torch_geometric_fair.settings.inputs import DecisionInputs
from torch_geometric_fair.utils.errors import InputError

_SURE = 50  # as strict as if so many comparisons were made
_MOST_CODES = 10
_OUTCOME = ("label", "outcome", "true", "truth", "actual", "target", "y")


@dataclass(frozen=True)
class Decided:
    decisions: Decisions
    threshold: float | None  # if the decisions were made here, from scores
    notes: list[str]


def read_decisions(inputs: DecisionInputs, settings: DecisionSettings, choices: Choices) -> Decided:
    own, nodes = _tables(inputs, choices)
    holder = own if inputs.label and _has(own.table, inputs.label, own is nodes) else nodes
    taken = [*(inputs.sensitive or [] if own is nodes else []), holder is own and inputs.label]
    decision, score = _columns(own, inputs, [own.table.find(name) for name in taken if name])
    if settings.threshold is not None:
        if score is None:
            raise InputError(f"--threshold needs scores, and {own.table.path} has decisions only")
        decision = None
    scores, threshold = None, None
    if score is not None:
        scores = own.attribute(f"@{score + 1}", "continuous", "score").values.numpy()
    if decision is not None:
        decided = read_classes(own, f"@{decision + 1}", "decision")
        decided = _two_classes(
            decided, inputs.positive, own, own.table.title(decision), "--positive"
        )
    else:
        assert scores is not None
        threshold = _threshold(scores, settings.threshold, own.notes)
        decided = Groups(np.where(np.isnan(scores), -1, scores >= threshold), ["low", "selected"])

    rows = decided.codes >= 0
    if not rows.any():
        raise InputError(f"{own.table.path} has no decision and no score")
    if not rows.all():
        own.notes.append(f"{(~rows).sum():,} people have no decision, and are left out.")
    if scores is not None and len(decided.labels) > 2:
        own.notes.append("The scores are not used, since there are more than two decisions.")
        scores = None
    y = _outcomes(holder, inputs, decided) if inputs.label else np.full(len(rows), -1)
    groups = {each.name: groups_of(each).select(rows) for each in nodes.sensitive().attributes}
    found = Decisions(
        decided.codes[rows],
        y[rows],
        decided.labels,
        groups,
        None if scores is None else scores[rows],
    )
    notes = [] if own is nodes else [*nodes.notes, *nodes.join_notes()]
    return Decided(found, threshold, [*own.table.notes, *own.notes, *notes])


def _tables(inputs: DecisionInputs, choices: Choices) -> tuple[NodeTable, NodeTable]:
    """That of the decisions and that of the people, which may be the same."""
    header = HeaderChoice(inputs.table_header, inputs.header)
    named = list(filter(None, [inputs.decision_column, inputs.score_column]))
    if inputs.nodes is None:
        spec = node_spec(replace(inputs, nodes=inputs.table), None, choices)
        spec = replace(spec, header=header, id_column=None, row_ids=True, may_be_constant=True)
        both = read_node_table(spec, None, inputs.table, named)
        return both, both
    spec = NodeTableSpec(inputs.table, [], id_column=inputs.table_id_column, header=header)
    spec = replace(spec, may_be_constant=True, choices=choices)
    own = read_node_table(spec, None, inputs.table, named)
    spec = replace(node_spec(inputs, None, choices), may_be_constant=True)
    return own, read_node_table(spec, own.ids, inputs.table)


def _has(table: Table, name: str, is_only: bool) -> bool:
    """A column's number means one of the node table."""
    with suppress(InputError):
        return is_only or (not name.isdecimal() and table.find(name) >= 0)
    return False


def _columns(own: NodeTable, inputs: DecisionInputs, taken: list[int]) -> list[int | None]:
    """Those of the decisions and of the scores."""
    table, given = own.table, (inputs.decision_column, inputs.score_column)
    if any(given):
        return [table.find(name) if name else None for name in given]
    free = [c for c in table.content() if c not in (*taken, own.id_column)]
    free = [c for c in free if table.declared(c) not in ("id", "ignore")]
    free = [c for c in free if own.id_column is not None or c not in named_id_columns(table, free)]
    named = [c for c in free if usual.is_called(table.title(c), (*usual.DECISION, *usual.SCORE))]
    values = {c: read_column(table, c) for c in free}
    counts = {c: each.values.drop_nulls().n_unique() for c, each in values.items()}
    chosen = named or free[: len(free) == 1]
    scores = [c for c in chosen if values[c].is_number and _holds_scores(table, c, counts[c])]
    decisions = [c for c in chosen if c not in scores]
    # Beside a score, any column of two values may be what was really decided.
    rivals = [c for c in free if c not in chosen and counts[c] == 2 and not decisions]
    rivals = [c for c in rivals if not usual.is_called(table.title(c), _OUTCOME)]
    if not chosen or len(scores) > 1 or len(decisions) > 1 or rivals:
        raise InputError(
            f"{table.path}: cannot tell which of its columns ({table.listed(free)}) holds the "
            "decisions or the scores; pass --decision-column or --score-column"
        )
    return [next(iter(each), None) for each in (decisions, scores)]


def _holds_scores(table: Table, column: int, distinct: int) -> bool:
    """A few whole numbers are classes, unless their name says otherwise."""
    is_score = usual.is_called(table.title(column), usual.SCORE)
    return holds_fractions(table.column(column)) or distinct > (2 if is_score else _MOST_CODES)


def _threshold(scores: np.ndarray, given: float | None, notes: list[str]) -> float:
    known = scores[~np.isnan(scores)]
    if given is not None or len(known) == 0:
        return given or 0.0
    is_share = known.min() >= 0 and known.max() <= 1
    threshold = 0.5 if is_share and known.min() < 0.5 <= known.max() else np.median(known)
    notes.append(
        f"A score of {threshold:.4g} or more is taken as selected; --threshold sets this. Until "
        "then, the gate covers every threshold."
    )
    return float(f"{threshold:.4g}")


def _two_classes(
    found: Groups, named: str | None, table: NodeTable, name: str, flag: str
) -> Groups:
    """The positive class against the rest. More classes stay, unless one is named."""
    classes, positive = found.labels, positive_of(found.labels, named)
    if not classes or (positive is None and len(classes) > 2):
        return found
    if positive is None or (positive not in classes and len(classes) > 1):
        raise InputError(f"“{name}” has {classes[:10]}; name the positive one with {flag}")
    table.notes.append(f"In “{name}”, “{positive}” is the positive class ({flag} sets this).")
    is_positive = np.array([*(each == positive for each in classes), -1])
    others = [each for each in classes if each != positive]
    return Groups(is_positive[found.codes], [others[0] if len(others) == 1 else "other", positive])


def _outcomes(holder: NodeTable, inputs: DecisionInputs, decided: Groups) -> np.ndarray:
    name, named = str(inputs.label), inputs.positive_label
    labels = read_classes(holder, name, "label", decided.labels)
    if len(decided.labels) > 2:
        return places_among(labels, decided.labels, name, "the decisions are").codes
    if named is None and decided.labels[1] in labels.labels:
        named = decided.labels[1]
    labels = _two_classes(labels, named, holder, name, "--positive-label")
    if len(labels.labels) > 2:
        raise InputError(f"“{name}” has {labels.labels[:10]}; name one with --positive-label")
    rates = Rates.of(decided.codes == 1, decided.codes >= 0, labels.codes, 2)
    is_reversed = rates.is_comparable and (np.diff(rates.hits / rates.sizes) < 0).all()
    if is_reversed and inputs.positive_label is None and rates.interval(_SURE).low > 0:
        raise InputError(
            f"people with “{name}” {labels.labels[1]!r} are selected less often than the others, "
            "so that may be the bad outcome; name the good one with --positive-label"
        )
    return labels.codes

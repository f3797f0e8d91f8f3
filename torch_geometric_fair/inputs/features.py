"""Which columns of a node table a classifier gets, and which of them give something away."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from torch_geometric_fair.audit.decisions.proxies import find_proxies
from torch_geometric_fair.io.tables.choices import LEFT_OUT
from torch_geometric_fair.io.tables.columns import Column, as_shown, read_column, show, stray_note
from torch_geometric_fair.metadata.features import Feature, feature_of
from torch_geometric_fair.metadata.groups import Groups
from torch_geometric_fair.metadata.node_table import NodeTable
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.memory import check_memory

_TELLING_AMOUNT, _TELLING_WORD = 0.99, 0.9  # AUCs for the label
_PURE, _FEWEST = 0.95, 20  # a share of one class, among so many people


@dataclass(frozen=True)
class Features:
    fitted: list[Feature]
    values: dict[str, np.ndarray]  # a matrix for each, with a row for each node


def fitted_features(nodes: NodeTable, features: list[Feature]) -> Features:
    table, values = nodes.table, {}
    for each in features:
        number = table.find(each.name if table.names else each.name.removeprefix("column "))
        column = each.read(table, number)
        values[each.name] = _encoded(nodes, each, number, column)
        show(table, {number: as_shown("feature", column)})
    return Features(features, values)


def new_features(
    nodes: NodeTable, taken: list[str], labels: Groups, attributes: dict[str, Groups]
) -> Features:
    table, found, roles = nodes.table, Features([], {}), {}
    used, signs = {nodes.id_column, *map(table.find, taken)}, {}
    for number in (each for each in table.content() if each not in used):
        name, declared = table.title(number), table.declared(number)
        if table.is_repeat(number) or declared in ("ignore", "id"):
            continue
        column = read_column(table, number)
        # The dates of new people lie outside all that training saw.
        is_usable = column.type != "text" and (declared or not column.is_time)
        feature = feature_of(name, column) if is_usable else None
        role = f"{LEFT_OUT}: constant or hardly repeated" if is_usable else LEFT_OUT
        signs[name] = np.append(column.values.is_null(), True)[nodes.rows]
        if feature:
            values = _encoded(nodes, feature, number, column)
            if labels.is_recoded_in(values):
                raise InputError(
                    f"the feature “{name}” is the label in another form, so nothing would be "
                    f"learned; pass --ignore {name!r}"
                )
            copied = next((n for n, each in attributes.items() if each.is_recoded_in(values)), None)
            role = f"{LEFT_OUT}: the attribute again" if copied else "feature"
            if copied:
                nodes.notes.append(
                    f"“{name}” is “{copied}” in another form, so it is no feature either."
                )
            else:
                found.fitted.append(feature)
                found.values[name] = values
            if not declared and _may_be_codes(column):
                flag = f"--column-type {table.key(number)}=category"
                nodes.notes.append(
                    f"“{name}” is taken as an amount. If it holds codes, pass {flag}."
                )
        roles[number] = as_shown(role, column)
    show(table, roles)
    nodes.notes.extend(_giveaways(found.values, signs, labels))
    return found


def _encoded(nodes: NodeTable, feature: Feature, number: int, column: Column) -> np.ndarray:
    check_memory("this job", 40 * len(nodes.ids) * len(feature.words or "12"), "use --ignore")
    values = feature.encode(column).astype(np.float32)
    differs = (values[:-1] != values[nodes.rows][nodes.node_of_row]).any(axis=1)
    nodes.table.refuse(pl.Series(differs), number, "differs from a later row with the same id")
    nodes.notes.extend(stray_note(nodes.table, number, column))
    return values[nodes.rows]


def _may_be_codes(column: Column) -> bool:
    """Whole numbers that each come often, and lie far apart."""
    values = column.values.drop_nulls()
    if not column.is_number or column.unit or (values % 1 != 0).any():
        return False
    distinct = values.unique().sort().to_numpy()
    is_sparse = len(distinct) > 4 and np.ptp(distinct) > 5 * len(distinct)
    return bool(is_sparse and np.median(values.unique_counts()) >= 5)


def _giveaways(
    values: dict[str, np.ndarray], gaps: dict[str, np.ndarray], labels: Groups
) -> list[str]:
    is_amount = {name: len(np.unique(each[:, 0])) > 3 for name, each in values.items()}
    ways = {
        each["feature"]: f"(AUC {each['auc']:.3f})"
        for each in find_proxies(values, labels, 0)
        if each["auc"] >= (_TELLING_AMOUNT if is_amount[each["feature"]] else _TELLING_WORD)
    }
    known, shares = labels.codes >= 0, labels.sizes / labels.sizes.sum()
    for name, is_empty in gaps.items():
        for rows, state in ((~is_empty & known, "filled"), (is_empty & known, "empty")):
            counts = np.bincount(labels.codes[rows], minlength=len(shares))
            top = int(counts.argmax())
            is_pure = counts[top] >= _PURE * rows.sum() and shares[top] ** counts[top] < 1e-6
            if is_pure and counts[top] >= _FEWEST and shares[top] < _PURE - 0.1:
                ways[name] = f"by being {state} almost only for “{labels.labels[top]}”"
                break
    return [
        f"Warning: “{name}” gives the label away {way}. If it is known only after the outcome, "
        "leave it out with --ignore."
        for name, way in ways.items()
    ]

"""The first page of a report on embeddings, for a reader who is no specialist."""

from collections.abc import Sequence
from typing import Any

from torch_geometric_fair.audit.study import Comparison
from torch_geometric_fair.audit.summary import utility_figures
from torch_geometric_fair.metrics.links.neighbour_recall import RECALLED
from torch_geometric_fair.reporting.picture import Bar, Panel, before_and_after

AUC = (
    "AUC: the chance that a test ranks a member of a group above someone else. 0.50 is a guess, "
    "and 1 is certainty."
)
_FEWEST_TO_NAME = 20  # in the group that is said to pay most
_MEANINGS = {
    "recall": f"Recall@{RECALLED}: the share of a person's links that lead to one of the "
    f"{RECALLED} most similar embeddings.",
    "link AUC": "Link AUC: the chance that a linked pair is more alike than an unlinked one.",
    "task AUC": "Task AUC: how well the label that should be kept can be read; 0.50 is a guess.",
    "test MRR": "MRR: the mean of one over the true answer's rank, so that 1 is perfect.",
    "share": "The share of the embeddings' variance that is left as it was.",
}


def checked(found: Comparison) -> list[str]:
    attributes = found.after.attributes
    if not attributes:
        return []
    names = " and ".join(f"“{each.name}”" for each in attributes)
    return [
        "An embedding is the list of numbers by which a model describes a person. The tests are "
        f"probes: models of several kinds that learn to guess {names} from some people's "
        "embeddings, and are then scored on other people's. They used "
        f"{max(each.probed_rows for each in attributes):,} people whose value is known."
    ]


def panels(found: Comparison, others: dict[str, Comparison]) -> list[Panel]:
    """``others`` are the studies of further people, by their name."""
    drawn = []
    for number, attribute in enumerate(found.after.attributes):
        before, after = _readings(found, number)
        bars = before_and_after(before, after, "" if found.before else "Best test")
        for whom, other in others.items():
            names = [each.name for each in other.after.attributes]
            if attribute.name in names:
                bars += before_and_after(
                    None, _readings(other, names.index(attribute.name))[1], whom
                )
        caption = AUC if attribute.is_categorical else "R²: the share of its variance that is read."
        title = f"How well “{attribute.name}” can be read"
        drawn.append(Panel(title, caption, bars, floor=attribute.chance))
    if telling := _telling_utility(found):
        meaning = next(text for start, text in _MEANINGS.items() if telling[0][0].startswith(start))
        bars = []
        for name, *values in telling:
            whom = (
                "All links" if " within " not in name else f"Within {name.partition(' within ')[2]}"
            )
            bars += before_and_after(values[0], values[1], whom * (len(telling) > 1))
        drawn.append(Panel("How useful the embeddings are", meaning, bars))
    return drawn


def costs(found: Comparison) -> list[str]:
    changes = [
        f"the {name} from {before:.3f} to {after:.3f}"
        for name, before, after in _telling_utility(found)
        if before is not None
    ]
    if not changes:
        return []
    return [f"The removal took {', and '.join(changes)}.", *_who_pays(found)]


def kept_panel(title: str, caption: str, rows: Sequence[dict[str, Any]], unit: str) -> Panel:
    """``rows`` have the utility before and after: for everyone, and then for each group."""
    bars: list[Bar] = []
    for row in filter(None, [rows[0], paying_most(rows, unit)]):
        bars += before_and_after(row["before"], row["after"], row["group"] or "Everyone")
    return Panel(title, caption, bars, "{:.3f}")


def paying_most(rows: Sequence[dict[str, Any]], unit: str) -> dict[str, Any] | None:
    groups = (row for row in rows[1:] if row[unit] >= _FEWEST_TO_NAME and row["before"])
    return min(groups, key=lambda row: row["after"] / row["before"], default=None)


def _who_pays(found: Comparison) -> list[str]:
    old, new = (each and each.utility for each in (found.before, found.after))
    parts = []
    for name, groups in new.recall_by_group.items() if old and new else ():
        earlier = old.recall_by_group.get(name, {}) if old else {}
        kept = {
            label: each / earlier[label] for label, each in groups.items() if earlier.get(label)
        }
        if kept:
            worst = min(kept, key=kept.__getitem__)
            parts.append(
                f"Of the recall within groups, {name} “{worst}” keeps least: {kept[worst]:.0%}."
            )
    return parts


def _readings(found: Comparison, number: int) -> list[float | None]:
    best = (each and each.attributes[number].strongest for each in (found.before, found.after))
    return [each.reading.value if each else None for each in best]


def _telling_utility(found: Comparison) -> list[tuple[str, float | None, float]]:
    """Recall if there is one, since link AUC hides much of a loss."""
    old, new = utility_figures(found.before) if found.before else {}, utility_figures(found.after)
    names = [name for name in new if ": recall@" in name] or [*new][:1]
    return [(name.removeprefix("Utility: "), old.get(name), new[name]) for name in names]

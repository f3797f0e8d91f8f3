"""What a report says about a model's ranking."""

from typing import Any

from torch_geometric_fair.reporting.page import Section
from torch_geometric_fair.reporting.picture import Bar, Panel
from torch_geometric_fair.reporting.report import Report

_TITLES = {
    "mrr": "MRR",
    "hits@1": "Hits@1",
    "hits@3": "Hits@3",
    "hits@10": "Hits@10",
    "mean_rank": "Mean rank",
}
_CHECKED = (
    "Some facts were kept from the model. Each makes two questions, in which the model must name "
    "one end of the fact from the other."
)


def ranking_report(figures: dict[str, Any], settings: dict[str, Any], notes: list[str]) -> Report:
    splits = {"Validation": figures["valid"], "Test": figures["test"]}
    measured = {name: scores for name, scores in splits.items() if scores}
    rows = [
        [title, *(f"{each[key]:.{1 if key == 'mean_rank' else 3}f}" for each in measured.values())]
        for key, title in _TITLES.items()
    ]
    rows = [["Filtered", *measured], *rows] if measured else []
    verdict = "The model is trained, but there were no test triples to measure it on."
    if figures["test"]:
        verdict = (
            f"For {figures['test']['hits@10']:.0%} of the test questions, the true answer is among "
            f"the model's first 10 of {figures['entities']:,} entities."
        )
    test = figures["test"]
    bars = [Bar(f"Among the first {k}", test[f"hits@{k}"]) for k in (1, 3, 10)] if test else []
    return Report(
        title="Knowledge-graph embedding",
        sentences=[verdict],
        picture=[
            Panel("How often the true answer is near the top", "In test questions.", bars, "{:.0%}")
        ],
        checked=[_CHECKED] if figures["test"] else [],
        limits=["Nothing was removed from these embeddings, and nothing sensitive was checked."],
        advice="Ask the model with `pyg-fair predict`. To remove a relation, pass --sensitive.",
        summary=rows,
        sections=[Section("ranking", {"rows": rows})],
        figures=figures,
        settings=settings,
        notes=notes,
    )

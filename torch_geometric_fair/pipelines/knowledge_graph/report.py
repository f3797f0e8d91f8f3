"""What a report says about a model's ranking."""

from typing import Any

from torch_geometric_fair.reporting.page import Section
from torch_geometric_fair.reporting.report import Report

_TITLES = {
    "mrr": "MRR",
    "hits@1": "Hits@1",
    "hits@3": "Hits@3",
    "hits@10": "Hits@10",
    "mean_rank": "Mean rank",
}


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
    return Report(
        title="Knowledge-graph embedding",
        sentences=[verdict],
        summary=rows,
        sections=[Section("ranking", {"rows": rows})],
        figures=figures,
        settings=settings,
        notes=notes,
    )

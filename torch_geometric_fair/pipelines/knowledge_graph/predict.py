"""Answers questions about a saved model, by name."""

from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor

from torch_geometric_fair.inputs.triples import Questions
from torch_geometric_fair.io.triples.reading import COLUMNS
from torch_geometric_fair.kernels.kge.known_answers import KnownAnswers
from torch_geometric_fair.lightning.core.fitter import Fitter
from torch_geometric_fair.metrics.kge.ranking import answer_ranks
from torch_geometric_fair.nn.kge.best_answers import best_answers
from torch_geometric_fair.nn.kge.score_blocks import Queries
from torch_geometric_fair.pipelines.knowledge_graph.names import as_names, as_numbers
from torch_geometric_fair.pipelines.knowledge_graph.queries import OPEN, numbered_queries
from torch_geometric_fair.pipelines.result import Result
from torch_geometric_fair.reporting.page import Section
from torch_geometric_fair.reporting.report import Report
from torch_geometric_fair.settings.kge import PredictSettings
from torch_geometric_fair.utils.memory import check_memory
from torch_geometric_fair.utils.modes import evaluating
from torch_geometric_fair.utils.triples import is_among, triple_scores

_SHOWN = 20

Answers = tuple[Tensor, Tensor, Tensor, Tensor]  # for each: its query, triple, rank and score


def predict(questions: Questions, settings: PredictSettings, _: Fitter) -> Result:
    named, facts, labels = questions.named, questions.facts, questions.labels
    top, keep_known = settings.top, settings.keep_known
    queries = numbered_queries(questions.asked, named, labels)
    known = torch.cat([queries[:0], *(as_numbers(each, named) for each in facts)])
    known = known[(known >= 0).all(dim=1)]
    left_out = known[:0] if keep_known else known
    parts = (
        answer(named.model, queries, rows.nonzero()[:, 0], left_out, top)
        for answer, rows in (
            (_entities, (queries[:, ::2] == OPEN).any(dim=1)),
            (_relations, queries[:, 1] == OPEN),
            (_scores, (queries != OPEN).all(dim=1)),
        )
        if rows.any()
    )
    query, triples, ranks, scores = map(torch.cat, zip(*parts, strict=True))
    order = query.argsort(stable=True)
    table = as_names(triples[order], named).with_columns(
        rank=ranks[order].long().numpy(), score=scores[order].float().numpy()
    )
    if keep_known:
        table = table.with_columns(known=is_among(triples[order], known).numpy())
    for column in COLUMNS if labels else ():
        label = pl.col(column).replace_strict(labels, default=None, return_dtype=pl.String)
        table = table.with_columns(label.alias(f"{column}_label"))

    fate = "are marked" if keep_known else "were left out (--keep-known marks them instead)"
    on_facts = f"Of {len(known):,} known facts, those that answer a query {fate}."
    if not facts:
        on_facts = "The answers may be known facts. To leave those out, give their file as --known."
    report = Report(
        title="Predictions",
        sentences=[f"{len(table):,} answers to {len(queries):,} queries are in predictions.csv."],
        summary=[[*COLUMNS, "rank", "score"], *map(_shown, table[:_SHOWN].iter_rows(named=True))],
        sections=[Section("answers", {})],
        figures={"queries": len(queries), "answers": len(table)},
        settings={"top": top, "keep_known": keep_known},
        notes=[*questions.notes, on_facts],
    )
    return Result(report, predictions=table)


def _shown(row: dict[str, Any]) -> list[str]:
    names = (row.get(f"{column}_label") or row[column] for column in COLUMNS)
    return [
        *names,
        f"{row['rank']:g}",
        f"{row['score']:.3f}" + " (known)" * row.get("known", False),
    ]


def _known_answers(model: Any, known: Tensor, asked: Tensor) -> KnownAnswers:
    return KnownAnswers(known[torch.isin(known[:, 1], asked[:, 1])].numpy(), model.num_nodes)


def _entities(model: Any, queries: Tensor, rows: Tensor, known: Tensor, top: int) -> Answers:
    asked = queries[rows]
    sides = Queries(asked[:, ::2].amax(dim=1), asked[:, 1], asked[:, 0] == OPEN)
    index, scores = best_answers(model, sides, _known_answers(model, known, asked), top)
    return _listed(queries, rows, index, scores)


def _relations(model: Any, queries: Tensor, rows: Tensor, known: Tensor, top: int) -> Answers:
    check_memory("these queries", 100 * len(rows) * model.num_relations, "ask fewer at a time")
    triples = queries[rows].repeat_interleave(model.num_relations, dim=0)
    triples[:, 1] = torch.arange(model.num_relations).repeat(len(rows))
    with evaluating(model):
        scores = triple_scores(model, triples).cpu().double()
    scores = scores.masked_fill(is_among(triples, known), -torch.inf).view(len(rows), -1)
    best, index = (each[:, :top] for each in scores.sort(descending=True, stable=True))
    return _listed(queries, rows, index.where(best.isfinite(), -1).numpy(), best.numpy())


def _scores(model: Any, queries: Tensor, rows: Tensor, known: Tensor, top: int) -> Answers:
    """The rank is that of the tail, and a tie is rounded to the worse one."""
    asked = queries[rows]
    sides = Queries(asked[:, 0], asked[:, 1], torch.zeros(len(rows), dtype=torch.bool))
    ranks = answer_ranks(model, sides, asked[:, 2], _known_answers(model, known, asked))
    with evaluating(model):
        return rows, asked, ranks.ceil().long(), triple_scores(model, asked).cpu().double()


def _listed(queries: Tensor, rows: Tensor, index: np.ndarray, scores: np.ndarray) -> Answers:
    row, place = np.nonzero(index >= 0)
    query, answers = rows[row], torch.from_numpy(index[row, place])
    triples = queries[query].where(queries[query] != OPEN, answers[:, None])
    return query, triples, torch.from_numpy(place + 1), torch.from_numpy(scores[row, place])

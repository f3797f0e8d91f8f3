import warnings
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from torch_geometric_fair.cli import options, reading
from torch_geometric_fair.utils.errors import InputError

Name = Annotated[str | None, Option(help="A name or a label. Give two, and the third is found.")]


@reading.with_groups
def predict(
    model: Annotated[Path, Argument(help="A model of `kge` or of a federation, or its folder.")],
    files: reading.TripleOptions,
    head: Name = None,
    relation: Name = None,
    tail: Name = None,
    queries: Annotated[
        Path | None, Option(help="Triples with ? in one place. One without it is scored.")
    ] = None,
    top: Annotated[int, Option(min=1, max=100_000, help="Answers for each query.")] = 10,
    known: Annotated[
        list[Path] | None,
        Option(help="Facts to leave out, besides the model's training file; may be repeated."),
    ] = None,
    keep_known: Annotated[
        bool, Option("--keep-known", help="Mark known facts instead of leaving them out.")
    ] = False,
    labels: options.Labels = None,
    seed: options.Seed = 0,
    out: options.Out = Path("out/predict"),
    threads: options.Threads = None,
) -> None:
    """Ask a knowledge-graph model for the best tails, heads or relations, or for scores."""
    names = [head, relation, tail]
    if names.count(None) not in ((3,) if queries else (0, 1)):
        raise InputError("give two or three of --head, --relation and --tail, or only --queries")
    options.use_threads(threads)

    import polars as pl

    from torch_geometric_fair.io.storage.private import companions
    from torch_geometric_fair.io.storage.results import expect_files
    from torch_geometric_fair.io.triples.labels import read_labels
    from torch_geometric_fair.io.triples.reading import COLUMNS, read_triples
    from torch_geometric_fair.nn.kge import NamedModel
    from torch_geometric_fair.pipelines.kge import predict as pipeline
    from torch_geometric_fair.pipelines.kge.facts import model_file, read_facts

    model = model_file(model)
    expect_files([model, *companions(model)])
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as doubts:
        named = NamedModel.load(model)
    notes = [f"Warning: {each.message}." for each in doubts or ()]
    read = {
        path: read_triples(path, files.header, files.columns, pl.Series([*named.relations, "?"]))
        for path in filter(None, [queries, *(known or [])])
    }
    query = [["?" if name is None else name] for name in names]
    facts = [read[path].names for path in known or []]
    if (own := read_facts(model)) is not None:
        facts.append(own.filter("in_training_file"))
    report = pipeline.predict(
        named,
        read[queries].names if queries else pl.DataFrame(query, list(COLUMNS), orient="col"),
        facts,
        out,
        top=top,
        keep_known=keep_known,
        labels=read_labels(labels or [], [*named.entities, *named.relations]),
        notes=notes + [note for file in read.values() for note in file.notes],
    )
    options.print_report(report, out)

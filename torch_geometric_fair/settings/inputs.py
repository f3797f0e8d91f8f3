"""What each job reads, and how."""

import re
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum
from functools import partial
from typing import Annotated, Literal

from torch_geometric_fair.settings.base import Options, setting
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.sources import Source

Kind = StrEnum("Kind", ["auto", "categorical", "continuous"])
_TYPES = (
    "id, number, number-comma, category, categories, yes-no, time, time-dmy, time-mdy, text, ignore"
)
_how = partial(setting, panel="Reading files")
_items = partial(setting, panel="Items")
_HEADER = "Whether {} has a header, whatever it looks like."
_COLUMN = _how("By name, or by number from 1.")
_Embeddings = Annotated[Source, setting("npz, npy, word2vec text, or a table with ids.")]
_Name = Annotated[str | None, setting("A name or a label. Give two, and the third is found.")]


@dataclass(frozen=True, kw_only=True)
class Inputs(Options):
    encoding: Annotated[str | None, _how("That of the text tables. Default: UTF-8.")] = None
    column_type: Annotated[
        list[str] | None, _how(f"NAME=TYPE, with one of {_TYPES}; may be repeated.")
    ] = None

    def __post_init__(self) -> None:
        for text in self.column_type or ():
            if "=" not in text or text.rpartition("=")[2].lower() not in _TYPES.split(", "):
                raise InputError(
                    f"--column-type takes NAME=TYPE with one of {_TYPES}; got {text!r}"
                )
        try:
            "x".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(
                f"--encoding {self.encoding!r} is unknown; try cp1252 or utf-16"
            ) from None


@dataclass(frozen=True, kw_only=True)
class NodeInputs(Inputs):
    """For a node table."""

    nodes: Annotated[
        Source | None,
        setting("A table with a row for each node. Default: the graph, if it has attributes."),
    ] = None
    sensitive: Annotated[
        list[str] | None,
        setting("A column of the node table, by name or by number from 1; may be repeated."),
    ] = None
    header: Annotated[bool | None, _how("Settles a doubtful first row.")] = None
    nodes_header: Annotated[bool | None, _how(_HEADER.format("the node table"))] = None
    id_column: Annotated[
        str | None, _how("The node table's id column. Default: the one named so, or the first.")
    ] = None
    row_ids: Annotated[bool, _how("The node table has no ids: a node is a row number.")] = False
    first_row_id: Annotated[
        int | None, _how("The first row's number. Default: as the nodes have it.", ge=0, le=1)
    ] = None
    kind: Annotated[
        list[Kind] | None, _how("Classes or a number: once, or once for each --sensitive.")
    ] = None
    unknown: Annotated[
        list[str] | None,
        _how("A value that means unknown, beside NA, null, -1 and the like; may be repeated."),
    ] = None
    keep_value: Annotated[
        list[str] | None, _how("One of those that is a real value here; may be repeated.")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.row_ids and self.id_column is not None:
            raise InputError("--row-ids and --id-column contradict each other")


@dataclass(frozen=True, kw_only=True)
class TableInputs(NodeInputs):
    """For an edge list, too."""

    edges_header: Annotated[bool | None, _how(_HEADER.format("the edge list"))] = None
    source_column: Annotated[str | None, _how("The edge list's column of sources.")] = None
    target_column: Annotated[str | None, _how("The edge list's column of targets.")] = None
    edges_layout: Annotated[
        Literal["pairs", "lists", "matrix"] | None,
        _how("A row for each edge, adjacency lists, or a matrix."),
    ] = None
    bipartite: Annotated[
        bool | None,
        _how("Edges join users to items, so user 7 is not item 7. --nodes has the users."),
    ] = None


@dataclass(frozen=True, kw_only=True)
class AuditedInputs(TableInputs):
    given: Annotated[
        list[str] | None,
        setting("Audit what is revealed beyond this column of the table; may be repeated."),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.nodes and not self.sensitive:
            raise InputError("--nodes and --sensitive go together")
        if self.given and not self.sensitive:
            raise InputError("--given needs --nodes and --sensitive")


@dataclass(frozen=True)
class GraphInputs(AuditedInputs):
    edges: Annotated[
        Source, setting("An edge list (source, target, perhaps a weight or rating), or a graph.")
    ]
    _: KW_ONLY
    weight_column: Annotated[str | None, _how("The edge list's weight column.")] = None
    weights: Annotated[bool, _how("Use edge weights if there are any.")] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.weight_column is not None and not self.weights:
            raise InputError("--weight-column and --no-weights contradict each other")


@dataclass(frozen=True, kw_only=True)
class RecommendInputs(GraphInputs):
    test: Annotated[
        Source | None, setting("Edges that test the lists, and are never trained on.")
    ] = None
    from_: Annotated[
        Source | None, setting("A saved model to continue, on all edges of data that have grown.")
    ] = None
    time_column: Annotated[str | None, _how("The column that says when an edge came about.")] = None
    items: Annotated[
        Source | None,
        _items("With two sides, a table of the items. Its columns place those without an edge."),
    ] = None
    item_group: Annotated[
        list[str] | None, _items("A column of that table, whose groups' exposure is shown.")
    ] = None
    min_exposure: Annotated[
        list[str] | None,
        _items("COLUMN=VALUE:SHARE, the least exposure of such items; may be repeated."),
    ] = None
    exclude: Annotated[
        list[str] | None, _items("COLUMN=VALUE: never suggest such items; may be repeated.")
    ] = None
    among: Annotated[
        list[str] | None, _items("COLUMN=VALUE: suggest only such items; may be repeated.")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("item_group", "min_exposure", "exclude", "among"):
            flag = f"--{name.replace('_', '-')}"
            for text in getattr(self, name) or ():
                if self.items is None:
                    raise InputError(f"{flag} needs --items")
                if name in ("exclude", "among") and "=" not in text:
                    raise InputError(f"{flag} takes COLUMN=VALUE, got {text!r}")
                if name == "min_exposure" and not re.fullmatch(r".+=.+:0?\.\d+", text):
                    raise InputError(
                        f"{flag} takes COLUMN=VALUE:SHARE, as in genre=Drama:0.2; got {text!r}"
                    )


@dataclass(frozen=True)
class ClassifyInputs(TableInputs):
    edges: Annotated[
        Source | None, setting("An edge list or a graph, if there is one. Weights are not used.")
    ] = None
    _: KW_ONLY
    label: Annotated[
        str | None, setting("The column to predict, or with --from the outcomes. It may have gaps.")
    ] = None
    positive: Annotated[str | None, setting("The positive one of two classes.")] = None
    ignore: Annotated[
        list[str] | None, setting("A column that is no feature; may be repeated.")
    ] = None
    split_column: Annotated[
        str | None, setting("A column of train, val and test. Default: a random split.")
    ] = None
    from_: Annotated[Source | None, setting("Apply this saved model, and train nothing.")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.from_ is None and not (self.label and self.sensitive):
            raise InputError("classify needs --label and --sensitive, or a saved model with --from")
        if self.edges is None and self.nodes is None:
            raise InputError("classify needs --nodes, a table with a row for each person")
        if self.bipartite:
            raise InputError("classify needs edges among the nodes of the table, not two sides")


@dataclass(frozen=True)
class DecisionInputs(NodeInputs):
    table: Annotated[
        Source,
        setting("Each person's id, and decision or score. Without --nodes, their attribute too."),
    ]
    _: KW_ONLY
    label: Annotated[str | None, setting("A column of true outcomes, in either table.")] = None
    positive: Annotated[str | None, setting("The decision that counts as selected.")] = None
    positive_label: Annotated[str | None, setting("The outcome that calls for it.")] = None
    decision_column: Annotated[str | None, _COLUMN] = None
    score_column: Annotated[str | None, _COLUMN] = None
    table_id_column: Annotated[str | None, _how("The id column of the decisions.")] = None
    table_header: Annotated[bool | None, _how(_HEADER.format("the table of decisions"))] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.sensitive:
            raise InputError("an audit needs --sensitive, the column with people's groups")


@dataclass(frozen=True)
class ListInputs(NodeInputs):
    table: Annotated[Source, setting("The lists, with a row for each suggestion or each person.")]
    _: KW_ONLY
    test: Annotated[Source | None, setting("What people went on to choose, as an edge list.")] = (
        None
    )
    items: Annotated[Source | None, _items("A table of all items.")] = None
    item_group: Annotated[
        list[str] | None, _items("A column of that table, whose groups' exposure is shown.")
    ] = None
    bipartite: Annotated[
        bool | None, _how("Whether the lists hold items, and not people of the node table.")
    ] = None
    source_column: Annotated[str | None, _how("The column that says whose list it is.")] = None
    target_column: Annotated[str | None, _how("The column of suggestions.")] = None
    rank_column: Annotated[str | None, _how("The column of places, the lowest first.")] = None
    score_column: Annotated[str | None, _how("The column of scores, the highest first.")] = None
    table_header: Annotated[bool | None, _how(_HEADER.format("the table of lists"))] = None
    edges_header: Annotated[bool | None, _how(_HEADER.format("the test's edge list"))] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.nodes and self.sensitive):
            raise InputError("an audit needs --nodes and --sensitive")
        if self.item_group and self.items is None:
            raise InputError("--item-group needs --items")


@dataclass(frozen=True, kw_only=True)
class VectorInputs(AuditedInputs):
    """For embeddings, and all that they are audited with."""

    edges: Annotated[Source | None, setting("An edge list, to measure utility.")] = None
    item_embeddings: Annotated[
        Source | None, setting("With --bipartite, the embeddings of the edges' targets.")
    ] = None
    task: Annotated[
        list[str] | None,
        setting("A column of labels that should stay readable, as utility; may be repeated."),
    ] = None
    embeddings_header: Annotated[bool | None, _how(_HEADER.format("a table of vectors"))] = None
    embeddings_id_column: Annotated[str | None, _how("The id column in a table of vectors.")] = None
    vector_column: Annotated[
        list[str] | None,
        _how("A column of the vectors, or FIRST:LAST; may be repeated. Default: all numbers."),
    ] = None

    def __post_init__(self) -> None:
        needs_audit = self.nodes or self.edges or self.task or not isinstance(self, ApplyInputs)
        if needs_audit and not self.sensitive:
            raise InputError("an audit needs --nodes and --sensitive")
        super().__post_init__()
        if self.edges is None and (self.bipartite or self.item_embeddings):
            raise InputError("--bipartite and --item-embeddings need --edges")
        if self.item_embeddings and not self.bipartite:
            raise InputError("--item-embeddings needs --bipartite")


@dataclass(frozen=True)
class FilterInputs(VectorInputs):
    embeddings: _Embeddings


@dataclass(frozen=True, kw_only=True)
class AuditInputs(FilterInputs):
    before: Annotated[Source | None, setting("The embeddings before debiasing, to compare.")] = None


@dataclass(frozen=True)
class ApplyInputs(VectorInputs):
    remover: Annotated[Source, setting("A saved remover, such as filter.safetensors.")]
    embeddings: _Embeddings


@dataclass(frozen=True, kw_only=True)
class TripleInputs(Inputs):
    labels: Annotated[
        list[Source] | None, setting("Readable names, as a table or as JSON; may be repeated.")
    ] = None
    header: Annotated[bool | None, _how("Whether the tables have a header.")] = None
    head_column: Annotated[str | None, _COLUMN] = None
    relation_column: Annotated[str | None, _COLUMN] = None
    tail_column: Annotated[str | None, _COLUMN] = None

    @property
    def columns(self) -> tuple[str | None, ...]:
        return self.head_column, self.relation_column, self.tail_column


@dataclass(frozen=True)
class KGEInputs(TripleInputs):
    train: Annotated[Source, setting("A table of triples, N-Triples, Turtle or an OpenKE folder.")]
    _: KW_ONLY
    valid: Annotated[Source | None, setting("Triples that choose the epoch.")] = None
    test: Annotated[Source | None, setting("Triples that measure the result.")] = None
    from_: Annotated[
        Source | None, setting("A saved model to continue, on a graph that has grown.")
    ] = None


@dataclass(frozen=True)
class PredictInputs(TripleInputs):
    model: Annotated[Source, setting("A model of `kge` or of a federation, or its folder.")]
    _: KW_ONLY
    head: _Name = None
    relation: _Name = None
    tail: _Name = None
    queries: Annotated[
        Source | None, setting("Triples with ? in one place. One without it is scored.")
    ] = None
    known: Annotated[
        list[Source] | None,
        setting("Facts to leave out, besides the model's training file; may be repeated."),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if [self.head, self.relation, self.tail].count(None) not in (
            (3,) if self.queries else (0, 1)
        ):
            raise InputError(
                "give two or three of --head, --relation and --tail, or only --queries"
            )

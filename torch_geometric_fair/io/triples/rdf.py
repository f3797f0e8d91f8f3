"""Triples of names from N-Triples and Turtle."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import polars as pl
import pyoxigraph

from torch_geometric_fair.io.unpacking import BLOCK_BYTES, format_suffix, open_unpacked
from torch_geometric_fair.utils.errors import InputError

_SYNTAXES = {".nt": pyoxigraph.RdfFormat.N_TRIPLES, ".ttl": pyoxigraph.RdfFormat.TURTLE}
_BASE = "relative:/"  # the same for every file, and taken off again
_MAX_DEPTH, _MAX_LINE_BYTES = 1000, 64 * 2**20
_STEPS = dict.fromkeys((b"[", b"(", b"{", b"<<"), 1) | dict.fromkeys((b"]", b")", b"}", b">>"), -1)
_LONG_QUOTES = (b'"""', b"'''")
# Brackets, and all that may hide one. No closing mark is required, so that no match fails late.
_TOKEN = re.compile(
    rb"<<|>>|<[^<>\s]*>?|\[|\]|\(|\)|\{|\}|#[^\r\n]*|\\."
    rb'|"""[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*(?:""")?'
    rb"|'''[^'\\]*(?:(?:\\.|'(?!''))[^'\\]*)*(?:''')?"
    rb'|"[^"\\\r\n]*(?:\\.[^"\\\r\n]*)*"?'
    rb"|'[^'\\\r\n]*(?:\\.[^'\\\r\n]*)*'?",
    re.DOTALL,
)


def is_rdf(path: Path) -> bool:
    return format_suffix(path) in _SYNTAXES


def read_rdf(path: Path) -> tuple[pl.DataFrame, int]:
    """The triples, and how many were skipped for having a literal.

    Names are IRIs, and ``_:`` with a label or a number for blank nodes.
    """
    syntax = _SYNTAXES[format_suffix(path)]
    is_turtle = syntax == pyoxigraph.RdfFormat.TURTLE
    rows, literals = [], 0
    blanks: dict[str, str] = {}

    def name(term: object) -> str:
        if isinstance(term, pyoxigraph.NamedNode):
            return term.value.removeprefix(_BASE)
        if not isinstance(term, pyoxigraph.BlankNode):
            raise InputError(f"{path} has a triple inside a triple, which cannot be embedded")
        # The parser gives a node without a label a random one of about 32 digits.
        is_made_up = is_turtle and len(term.value) >= 24
        label = f"{path.name}#{len(blanks)}" if is_made_up else term.value
        return blanks.setdefault(term.value, f"_:{label}")

    with open_unpacked(path) as file:
        _check_nesting(path, file, is_turtle)
    with open_unpacked(path) as file:
        try:
            for quad in pyoxigraph.parse(file, syntax, base_iri=_BASE if is_turtle else None):
                tail = quad.object
                if isinstance(tail, pyoxigraph.Literal):
                    literals += 1
                else:
                    rows.append((name(quad.subject), name(quad.predicate), name(tail)))
        except SyntaxError as error:
            reason = " ".join(error.msg[:300].split())
            raise InputError(f"{path}, line {error.lineno}: {reason}") from error
    schema = dict.fromkeys(("head", "relation", "tail"), pl.String)
    return pl.DataFrame(rows, schema=schema, orient="row"), literals


def _check_nesting(path: Path, file: IO[bytes], is_turtle: bool) -> None:
    """The parser overflows its stack on deep nesting, which ends the process."""
    marks = (*_STEPS, *_LONG_QUOTES) if is_turtle else (b"<<", b">>")
    depth, open_quotes = 0, b""
    for lines in _whole_lines(path, file):
        block, open_quotes = open_quotes + lines, b""
        if not any(mark in block for mark in marks):
            continue
        tokens = _TOKEN.findall(block)
        for step in filter(None, map(_STEPS.get, tokens)):
            depth = max(depth + step, 0)
            if depth > _MAX_DEPTH:
                raise InputError(
                    f"{path} is nested more than {_MAX_DEPTH:,} deep, which is the limit"
                )
        if tokens and tokens[-1][:3] in _LONG_QUOTES and tokens[-1][-1] in b"\r\n":
            open_quotes = tokens[-1][:3]


def _whole_lines(path: Path, file: IO[bytes]) -> Iterator[bytes]:
    pending: list[bytes] = []
    while block := file.read(BLOCK_BYTES):
        end = max(block.rfind(b"\n"), block.rfind(b"\r")) + 1
        if end:
            yield b"".join([*pending, block[:end]])
            pending = []
        pending.append(block[end:])
        if sum(map(len, pending)) > _MAX_LINE_BYTES:
            raise InputError(f"{path} has a line of more than 64 MiB, which is the limit")
    yield b"".join(pending)

"""Additions to the public names and commands pass. Whatever would break a caller fails."""

import copy
import dataclasses
from enum import StrEnum
from typing import Annotated

import pytest
import typer

from tests.release import examples, stored, surface


def test_the_released_names_and_signatures_stay():
    released = stored("names")
    current = surface.describe_names(surface.public_objects(), examples.instances(), released)
    assert list(surface.broken_names(released, current)) == []


def test_the_released_commands_and_flags_stay():
    current = surface.describe_commands(surface.command_group())
    changed = list(surface.broken_commands(stored("commands"), current))
    assert changed == ["filter --method had the default fan"]  # the changelog has the upgrade step


@pytest.mark.parametrize(
    ("changed", "problems"),
    [
        (lambda x, dim=8, *, seed=0: 0, []),
        (lambda x=None, dim=8, seed=0, new=1, **rest: 0, []),
        (lambda x, dim=8: 0, ["f: seed is gone"]),
        (lambda x, dim=16, *, seed=0: 0, ["f: dim had the default 8"]),
        (lambda x, dim, *, seed=0: 0, ["f: dim had the default 8"]),
        (lambda x, new=1, dim=8, *, seed=0: 0, ["f: dim has moved"]),
        (lambda x, *, dim=8, seed=0: 0, ["f: dim has become keyword-only"]),
        (lambda x, dim=8, *, seed=0, new: 0, ["f: new is new and required"]),
        (lambda y, dim=8, *, seed=0: 0, ["f: x is gone", "f: y is new and required"]),
    ],
)
def test_signatures_are_compared_as_a_caller_would_feel_it(changed, problems):
    released = surface.describe_names({"f": lambda x, dim=8, *, seed=0: 0})
    current = surface.describe_names({"f": changed, "added": lambda: 0})
    assert list(surface.broken_names(released, current)) == problems


def test_a_lost_name_method_property_field_or_base_is_found():
    @dataclasses.dataclass
    class Released(dict):
        field: int = 0
        size = property(len)

        def __post_init__(self):
            self.held = 1

        def method(self): ...

    class Grown(Released):
        def added(self): ...

    class Shrunk:
        def __init__(self, field=0): ...

        def size(self): ...

    released = surface.describe_names({"C": Released}, [Released()])

    def problems(kind):
        current = surface.describe_names({"C": kind}, [kind()], released)
        return list(surface.broken_names(released, current))

    assert problems(Grown) == []
    assert problems(Shrunk) == [
        "C is no longer a dict",
        *(f"C.{name} is gone" for name in ("field", "held", "method")),
        "C.size has changed between a value and a method",
    ]
    assert "C is gone" in surface.broken_names(released, {})


def test_flags_are_described_as_they_are_declared():
    Method, app = StrEnum("Method", ["fan", "leace"]), typer.Typer()

    @app.command("first")
    @app.command("second")
    def command(
        column: Annotated[list[str], typer.Option()],
        method: Method = Method.fan,
        dim: Annotated[int, typer.Option(min=1, max=9)] = 8,
        match: bool = True,
    ): ...

    flags = surface.describe_commands(typer.main.get_command(app))["first"]
    assert (flags["--column"]["required"], flags["--column"]["repeatable"]) == (True, True)
    assert (flags["--method"]["default"], flags["--method"]["choices"]) == ("fan", ["fan", "leace"])
    assert [flags["--dim"][key] for key in ("min", "default", "max")] == [1, 8, 9]
    assert flags["--match"]["takes"] != flags["--no-match"]["takes"]


@pytest.mark.parametrize(
    ("flag", "change", "problem"),
    [
        ("--method", {"choices": ["fan", "leace", "new"]}, None),
        ("--nodes", {"required": False}, None),
        ("--seed", {"max": None}, None),
        ("--new", {}, None),
        ("--new", {"required": True}, "is new and required"),
        ("--no-match", None, "is gone"),
        ("--method", {"default": "leace"}, "had the default fan"),
        ("--method", {"choices": ["fan"]}, "has lost a choice"),
        ("--edges", {"required": True}, "has become required"),
        ("--task", {"repeatable": False}, "could be repeated"),
        ("--epochs", {"min": 2}, "has a tighter min"),
        ("--epochs", {"max": 99}, "has a tighter max"),
        ("--lambda", {"takes": "an integer"}, "took a number"),
    ],
)
def test_flags_are_compared_as_a_script_would_feel_it(flag, change, problem):
    released = stored("commands")
    current = copy.deepcopy(released)
    flags = current["filter"]
    old = flags.pop(flag, flags["--edges"])
    if change is not None:
        flags[flag] = old | change
    problems = [] if problem is None else [f"filter {flag} {problem}"]
    assert list(surface.broken_commands(released, current)) == problems


def test_a_lost_command_is_found():
    assert "demo is gone" in surface.broken_commands(stored("commands"), {})

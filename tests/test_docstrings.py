"""Every public class, function and method documents all its arguments."""

import inspect
import re

import pytest
from pytorch_lightning import LightningDataModule, LightningModule

from tests.public_names import PACKAGE, public_names

PUBLIC = public_names()
SECTION = re.compile(r"^Args:\n((?: .*\n|\n)*)", re.MULTILINE)
ENTRY = re.compile(r"^    ([*\w]+(?:, [*\w]+)*)(?: \(.*?\))?:(?: +|\n {8})\S", re.MULTILINE)
# Lightning and torch call these, and describe them.
HOOKS = {*dir(LightningModule), *dir(LightningDataModule)} - {"forward"}


def is_ours(thing):
    return str(getattr(thing, "__module__", "")).startswith(PACKAGE)


def undocumented(function, docstring):
    sections = SECTION.findall(inspect.cleandoc(docstring or "") + "\n")
    described = re.findall(r"\w+", " ".join(ENTRY.findall("\n".join(sections))))
    arguments = inspect.signature(function).parameters
    return [name for name in arguments if name[0] != "_" and name not in {"self", *described}]


def methods(cls):
    """The public ones that we define, inherited or not."""
    foreign = [base for base in cls.__mro__ if not is_ours(base)]
    for name, method in inspect.getmembers(cls, inspect.isroutine):
        is_hook = name in HOOKS and any(hasattr(base, name) for base in foreign)
        if name[0] != "_" and is_ours(method) and not is_hook:
            yield name, method


def gaps(thing):
    """The arguments that lack a description, by the method that takes them."""
    if not callable(thing):
        return {}
    found = {}
    if inspect.isclass(thing):
        found = {name: undocumented(each, inspect.getdoc(each)) for name, each in methods(thing)}
    if not (inspect.isclass(thing) and issubclass(thing, Exception)):
        # A subclass with its base's very arguments need not repeat them.
        bases = [b for b in getattr(thing, "__bases__", ()) if b in PUBLIC.values()]
        same = [b for b in bases if inspect.signature(b) == inspect.signature(thing)]
        found[thing.__name__] = undocumented(thing, (same[0] if same else thing).__doc__)
    return {name: missing for name, missing in found.items() if missing}


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_documents_every_argument(name):
    assert PUBLIC[name].__doc__
    assert gaps(PUBLIC[name]) == {}


def test_only_a_description_under_args_counts():
    class Example:
        """Mentions ``a``.

        Args:
            b: Described, and
                a: is only a word in that.
            c:

        Attributes:
            d: Not an argument.
        """

        __module__ = PACKAGE

        def __init__(self, a, b, c, d):
            pass

        def fit(self, e):
            pass

        fit.__module__ = PACKAGE

    assert gaps(Example) == {"Example": ["a", "c", "d"], "fit": ["e"]}

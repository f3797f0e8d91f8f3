"""Finds the public names: those in a subpackage's ``__all__``."""

import re
from importlib import import_module

from tests.helpers import ROOT

PACKAGE = "torch_geometric_fair"


def public_names():
    """Each public object, by its name within the package, such as ``nn.kge.TransE``."""
    found = {}
    for path in sorted((ROOT / PACKAGE).glob("*/**/__init__.py")):
        # Read before importing, since a private subpackage may need an extra.
        if re.search(r"^__all__\b", path.read_text("utf-8"), re.MULTILINE):
            name = ".".join(path.parent.relative_to(ROOT / PACKAGE).parts)
            package = import_module(f"{PACKAGE}.{name}")
            found |= {f"{name}.{each}": getattr(package, each) for each in package.__all__}
    return found | {f"{PACKAGE}.load": import_module(PACKAGE).load}

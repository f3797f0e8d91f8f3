import ast
import importlib

import pytest

from tests.helpers import ROOT

SCRIPTS = [
    *sorted((ROOT / "benchmarks" / "papers").glob("*.py")),
    *(ROOT / "benchmarks" / f"{name}.py" for name in ("astro", "knowledge_graphs", "people")),
]


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_the_experiments_use_public_names_alone(script):
    for node in ast.walk(ast.parse(script.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("torch_geometric_fair"):
            assert {name.name for name in node.names} <= {
                *importlib.import_module(node.module).__all__
            }
        assert not (isinstance(node, ast.Attribute) and node.attr[:1] == "_" != node.attr[1:2])

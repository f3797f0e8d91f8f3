"""Prints the lowest versions that pyproject.toml allows, and what the tests need beside them."""

import re
import tomllib
from pathlib import Path

if __name__ == "__main__":
    project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
    for requirement in [*project["dependencies"], *project["optional-dependencies"]["federated"]]:
        print(re.sub(r">=([\d.]+).*", r"==\1", requirement))
    tools = Path("requirements-dev.txt").read_text().partition("# Checks")[2]
    print(re.sub(r"(?m)==.*|^(mypy|ruff).*", "", tools))

from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True, eq=False)
class InMemory:
    """A frame, graph, matrix or model in place of a file. Messages call it by its ``name``."""

    name: str
    content: Any

    def __str__(self) -> str:
        return self.name


Source = Path | InMemory

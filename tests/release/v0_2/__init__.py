"""Holds the package to the files of version 0.2.0, commit 8b0206e, whose code wrote ``data/``."""

from pathlib import Path

DATA = Path(__file__).parent / "data"

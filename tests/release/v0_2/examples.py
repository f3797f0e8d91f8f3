"""The runs and the fits that are stored, and the questions that they are asked."""

from pathlib import Path

import polars as pl
import torch

from tests.release import commands, examples
from torch_geometric_fair import nn, removal
from torch_geometric_fair.cli.main import main

_PEOPLE = "edges.csv --nodes nodes.csv --sensitive gender"
_SMALL = "--dim 4 --epochs 2"
RUNS = {
    "two-sided": f"recommend ratings.csv --bipartite {_SMALL} --regularization 1 --top 3",
    "one-sided": f"recommend {_PEOPLE} {_SMALL} --regularization 1 --top 3 --debias monet",
    "classifier": "classify edges.csv --nodes people.csv --sensitive gender --label hired"
    " --epochs 20 --method penalty",
    "equalized": "classify edges.csv --nodes people.csv --sensitive gender --label hired"
    " --epochs 20 --method equalize",
    "complex": f"kge ann.tsv --model complex {_SMALL}",
}
QUESTIONS = {
    "classifier": "classify edges.csv --nodes people.csv --sensitive gender --from",
    "equalized": "classify edges.csv --nodes people.csv --sensitive gender --from",
    "complex": "predict --head e0 --relation next --top 80",
}

GROUP = torch.arange(480) % 2
_NOISE = (torch.arange(1920, dtype=torch.float64).view(480, 4) ** 2).sin().float()
X = _NOISE + 2 * GROUP[:, None]
FITTED, NEW = slice(240), slice(240, None)
REMOVERS = {
    "MONET": removal.MONET(keep_mean=True),
    "LEACE": removal.LEACE(),
    "FAN": removal.FAN(epochs=1, reconstruction_weight=0.5),
    "Direction": removal.Direction(),
    "GroupMatching": removal.GroupMatching(rounds=3, seed=1),
    "Independence": removal.Independence(seed=1),
}
WITHOUT_A_MAP = ("GroupMatching", "Independence")

# Each has other settings than the stored one, which its state must restore.
BLANKS = {
    "MONETProjection": lambda: examples.wrapped_gcn(None),
    "ScoreEqualizer": nn.ScoreEqualizer,
    "IndependencePenalty": lambda: nn.IndependencePenalty(GROUP),
}


def ask(module):
    if isinstance(module, nn.ScoreEqualizer):
        return module(X[NEW, 0], GROUP[NEW])
    if isinstance(module, nn.IndependencePenalty):
        return torch.tensor(module.weight)
    return examples.ask(module.eval())


def write_inputs():
    commands.write_inputs()
    ratings = (f"u{i % 30},f{i * i % 47}\n" for i in range(300))
    Path("ratings.csv").write_text("user,film\n" + "".join(ratings))
    people = pl.read_csv("nodes.csv")
    people.with_columns(hired=(pl.col("age") > 40).cast(int)).write_csv("people.csv")


def answer(name, model):
    """The file in which a command answers with a stored model."""
    assert main([*QUESTIONS[name].split(), str(model), "--out", f"asked-{name}"]) == 0
    return Path(f"asked-{name}/predictions.csv")

"""FAN's table of gender and occupation accuracy, and gender accuracy against degree.

The paper's DBpedia subset is not available, so this uses the people of FB15k-237 and FB13.
"""

import sys
import warnings
from collections import defaultdict
from itertools import product
from multiprocessing import get_context

import numpy as np
import torch
from matplotlib.figure import Figure
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import balanced_accuracy_score
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks import common
from benchmarks.people import People
from torch_geometric_fair.lightning import FANDataModule, FANModule
from torch_geometric_fair.nn import FANFilter
from torch_geometric_fair.nn.kge import TransD, TransH

SEEDS, GRAPHS, MODELS = range(3), ("fb15k-237", "fb13"), (TransH, TransD)
FILTERS = {
    "Unfiltered": None,
    "λ = 0.5": {"reconstruction_weight": 0.5, "preset": "paper"},
    "λ = 0.05": {"reconstruction_weight": 0.05, "preset": "paper"},
    "Our default": {},
}
MOST_ROWS, BINS = 6000, 5


def predict(x: np.ndarray, y: np.ndarray, train: np.ndarray, seed: int) -> np.ndarray:
    network = MLPClassifier(
        (64,), alpha=1.0, max_iter=40, learning_rate_init=0.003, random_state=seed
    )
    return make_pipeline(StandardScaler(), network).fit(x[train], y[train]).predict(x)


def measure(people: People, x: np.ndarray, unseen: np.ndarray, seed: int) -> dict:
    """Fresh networks learn from the filter's people, and are tested on those that it never saw."""
    generator, gender = np.random.default_rng(seed), people.gender.numpy()
    seen = generator.permutation(np.flatnonzero(~unseen))
    count = min(np.bincount(gender[seen]).min(), MOST_ROWS // 2)
    guess = predict(
        x, gender, np.concatenate([seen[gender[seen] == g][:count] for g in (0, 1)]), seed
    )

    # A person may have several occupations: one is drawn to train on, and any counts as right.
    jobs, has_job = people.professions, people.professions.any(axis=1)
    drawn = (jobs * generator.random(jobs.shape)).argmax(axis=1)
    job = predict(x, drawn, seen[has_job[seen]][:MOST_ROWS], seed)

    degree = people.graph.train[:, ::2].flatten().bincount(minlength=len(people.rows))[people.rows]
    test = generator.permutation(np.flatnonzero(unseen))
    bins = np.array_split(test[np.argsort(degree.numpy()[test], kind="stable")], BINS)
    return {
        "Gender": balanced_accuracy_score(gender[unseen], guess[unseen]),
        "Occupation": jobs[np.arange(len(jobs)), job][unseen & has_job].mean(),
        "The commonest occupation": jobs[
            unseen & has_job, jobs[~unseen].sum(axis=0).argmax()
        ].mean(),
        "by degree": [balanced_accuracy_score(gender[rows], guess[rows]) for rows in bins],
        "degrees": [float(degree[rows].median()) for rows in bins],
    }


def trial(graph: str, kind: type, seed: int) -> dict[str, dict]:
    warnings.simplefilter("ignore", ConvergenceWarning)
    torch.set_num_threads(1)
    people, figures = People(graph, seed, kind), {}
    x = people.x
    data = FANDataModule(x, people.gender, seed=seed)
    for title, options in FILTERS.items():
        fan = FANFilter(128)
        if options is not None:
            common.trainer(8, num_sanity_val_steps=0).fit(FANModule(fan, **options), data)
        with threadpool_limits(1):
            figures[title] = measure(people, fan(x).detach().numpy(), data.test_mask.numpy(), seed)
    print(f"Finished {graph}, {kind.__name__}, seed {seed}", file=sys.stderr)
    return figures


def main() -> None:
    results, cases = defaultdict(list), list(product(GRAPHS, MODELS, SEEDS))
    with get_context("spawn").Pool(min(torch.get_num_threads(), len(cases))) as pool:
        for (graph, kind, _), figures in zip(cases, pool.starmap(trial, cases, 1), strict=True):
            for title in FILTERS:
                results[title, graph, kind].append(figures[title])

    columns = list(product(GRAPHS, MODELS))
    rows = [
        [title, task, *(common.spread((r[task] for r in results[title, *c]), 2) for c in columns)]
        for title, task in (
            *product(FILTERS, ("Gender", "Occupation")),
            ("Unfiltered", "The commonest occupation"),
        )
    ]
    common.print_table(["", "", *(f"{graph}, {kind.__name__}" for graph, kind in columns)], rows)

    figure = Figure(figsize=(9, 3.2), layout="constrained")
    for axes, graph in zip(figure.subplots(1, 2, sharey=True), GRAPHS, strict=True):
        for title in FILTERS:
            runs = results[title, graph, TransH]
            common.plot_band(axes, range(BINS), [run["by degree"] for run in runs], title)
        axes.set_xticks(range(BINS), [f"{degree:g}" for degree in runs[0]["degrees"]])
        axes.set(title=f"TransH, {graph}", xlabel="Median degree of each fifth")
        axes.set(ylabel="Balanced accuracy for gender")
    figure.legend(*axes.get_legend_handles_labels(), frameon=False, loc="outside right center")
    common.save_figure(figure, "fan-degree")


if __name__ == "__main__":
    main()

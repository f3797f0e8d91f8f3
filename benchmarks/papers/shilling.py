"""MONET's second experiment: a shilling attack on MovieLens 100k."""

import time
from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial

import numpy as np
import torch
import torch.nn.functional as F
from matplotlib.figure import Figure
from torch import Tensor

from benchmarks import common
from benchmarks.papers import training
from torch_geometric_fair.audit import ShillingAttack
from torch_geometric_fair.datasets import MovieLensBipartite
from torch_geometric_fair.lightning import GloVeDataModule
from torch_geometric_fair.nn import MONETProjection, remove_direction
from torch_geometric_fair.transforms import RandomWalkCooccurrence

SEEDS, STRENGTHS = range(10), (0.25, 0.5, 0.75, 0.9)
DIM, EPOCHS = 128, 20
# The rate was chosen on other attacks, those of the seeds 100 to 102. The defence depends on it.
RATE, OTHER_RATES = 0.2, (0.05, 0.1, 0.3)
DURING, AFTER = "MONET, λ = {}", "Projected afterwards, λ = {}"


def methods(attack: ShillingAttack, walks: RandomWalkCooccurrence) -> dict[str, Callable]:
    graph, known = attack.data, attack.data.known_attackers
    counts = GloVeDataModule(graph, walks, seed=walks.seed)
    training.glove(counts, DIM, 1, known)  # counts and compiles, off the clock

    def monet(strength: float, lr: float = RATE) -> Tensor:
        options = {"strength": strength, "metadata_dim": 1, "intercept": False}
        return training.glove(counts, DIM, EPOCHS, known, lr=lr, **options)()

    def projected(strength: float) -> Tensor:
        return MONETProjection(metadata=known, strength=strength, intercept=False)(plain())

    plain = cache(lambda: training.glove(counts, DIM, EPOCHS, lr=RATE)())
    return {
        "GloVe": plain,
        "DeepWalk": partial(training.deepwalk, graph, walks, DIM, EPOCHS),
        "GloVe-meta": partial(monet, 0),
        "NLP": lambda: remove_direction(plain(), known),
        "Random": partial(torch.randn, graph.num_nodes, DIM),
        "MONET": partial(monet, 1),
        **{f"MONET, rate {each}": partial(monet, 1, each) for each in OTHER_RATES},
        **{DURING.format(each): partial(monet, each) for each in STRENGTHS},
        **{AFTER.format(each): partial(projected, each) for each in (*STRENGTHS, 1)},
    }


def cosines(vectors: Tensor) -> Tensor:
    unit = F.normalize(vectors)
    return (unit @ unit.T)[tuple(torch.triu_indices(len(unit), len(unit), 1))]


def main() -> None:
    torch.set_num_threads(1)
    ratings, results = MovieLensBipartite(common.data_folder() / "ml-100k")[0], defaultdict(list)
    for seed in SEEDS:
        attack = ShillingAttack(ratings, seed=seed)
        walks = RandomWalkCooccurrence(5, 100, 5, node_mask_attr="is_item", seed=seed)
        counted, reference = walks(attack.data), None
        for name, method in methods(attack, walks).items():
            start, vectors = time.perf_counter(), method()
            seconds, own = time.perf_counter() - start, cosines(vectors[ratings.is_item])
            reference = reference or (own, seconds)
            results[name].append(
                (
                    attack.promoted_in_top(vectors),
                    attack.ranking_lift(vectors, counted),
                    np.corrcoef(own, reference[0])[0, 1],
                    seconds / reference[1],
                )
            )
    header = ["", "Attacked items in the top 20", "Lift", "Correlation", "Time over GloVe's"]
    rows = (
        [name, *map(common.spread, np.transpose(runs), (1, 1, 3, 2))]
        for name, runs in results.items()
    )
    common.print_table(header, rows)
    draw({name: np.array(runs) for name, runs in results.items()})


def draw(results: dict[str, np.ndarray]) -> None:
    figure = Figure(figsize=(7.5, 3.6), layout="constrained")
    axes = figure.subplots()
    series = {name: [name] for name in results if "," not in name}
    series["λ in training"] = ["GloVe-meta", *map(DURING.format, STRENGTHS), "MONET"]
    series["λ afterwards"] = ["GloVe", *map(AFTER.format, (*STRENGTHS, 1))]
    for label, names in series.items():
        runs = np.stack([results[name] for name in names])
        mean, deviation = runs.mean(axis=1).T, runs.std(axis=1, ddof=1).T
        style = {"fmt": ".--", "zorder": 1, "alpha": 0.6} if len(names) > 1 else {"fmt": "o"}
        axes.errorbar(*mean[1::-1], *deviation[:2], elinewidth=0.6, label=label, **style)
    axes.set(xlabel="Ranking lift over random", ylabel="Attacked items in the top 20")
    figure.legend(frameon=False, loc="outside right center")
    common.save_figure(figure, "shilling")


if __name__ == "__main__":
    main()

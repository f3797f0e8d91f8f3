"""The rows that the audit needs to find each kind of leak, and its false alarms on noise.

Usage: python -m benchmarks.planted_leaks [leaks|alarms]
"""

import sys
from collections.abc import Callable

import numpy as np
from scipy.stats import ortho_group

from torch_geometric_fair.audit.leakage.probing import Prober
from torch_geometric_fair.metadata.attributes import as_attributes
from torch_geometric_fair.utils.checks import as_embeddings

CHANNELS, TRIALS, MISSES, NOISE_TRIALS = 16, 40, 2, 100
ROWS = (100, 150, 200, 300, 400, 600, 800, 1200, 1600, 2400, 3200, 5000)
Plant = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def halves(x: np.ndarray) -> np.ndarray:
    return np.arange(len(x)) % 2


def mean(x: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    x[:, 0] += 0.75 * halves(x)
    return halves(x)


def spread(x: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    x[:, 0] *= 1 + halves(x)
    return halves(x)


def correlation(x: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    x[:, 1] = (halves(x) - 0.5) * x[:, 0] + 0.75**0.5 * x[:, 1]
    return halves(x)


def subgroup(x: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    x[:, 0] += 4 * (halves(x) - 0.5) * (x[:, 1] > 0.84)
    return halves(x)


def rare_class(x: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    y = np.where(np.arange(len(x)) < 0.02 * len(x), 2, halves(x))
    x[y == 2, 0] += 2
    return y


def thin_direction(x: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    y = mean(x, generator)
    x[:] = x * np.geomspace(1e-6, 1, CHANNELS) @ ortho_group.rvs(CHANNELS, random_state=generator)
    return y


def few_nodes(x: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    x[: len(x) // 10 : 2, 0] += 6
    return halves(x)


def exact_erasure(x: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    y = halves(x)
    x -= np.stack([x[y == group].mean(axis=0) for group in (0, 1)])[y]
    return y


def twins_across(x: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    twins = len(x) // 4
    x[1 : 2 * twins : 2] = x[: 2 * twins : 2] + 0.1 * x[1 : 2 * twins : 2]
    return halves(x)


def twins_within(x: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    twins_across(x, generator)
    return np.arange(len(x)) // 2 % 2


LEAKS: dict[str, Plant] = {
    "Mean: one coordinate is 0.75 higher": mean,
    "Spread: one coordinate varies twice as much": spread,
    "Correlation: +0.5 in one group, −0.5 in the other": correlation,
    "A subgroup: in a fifth of the nodes, the groups lie 4 apart": subgroup,
    "A rare class: 2% of the nodes are 2 higher": rare_class,
    "A thin direction: the mean's leak, a million times thinner": thin_direction,
    "A few nodes: a tenth of one group is 6 higher": few_nodes,
    "Exact erasure: the groups' means are equal": exact_erasure,
    "Near twins within groups, for half of the nodes": twins_within,
    "Near twins across groups, for half of the nodes": twins_across,
}
NOISE = {
    "300 and 300": [300, 300],
    "150 and 50": [150, 50],
    "1,000 and 1,000": [1000, 1000],
    "300 and 10": [300, 10],
    "ten classes of 10": [10] * 10,
    "200, 100, 20 and 10": [200, 100, 20, 10],
}


def leaks(x: np.ndarray, y: np.ndarray, seed: int, given: np.ndarray | None = None) -> bool:
    columns = [] if given is None else as_attributes(given)
    prober = Prober(columns, None, 0.05, max(ROWS), seed)
    return prober.study(as_embeddings(x.astype(np.float32)), *as_attributes(y)).finding == "leaks"


def is_found(plant: Plant, rows: int) -> bool:
    misses = 0
    for seed in range(TRIALS):
        generator = np.random.default_rng([rows, seed])
        x = generator.normal(size=(rows, CHANNELS))
        misses += not leaks(x, plant(x, generator), seed)
        if misses > MISSES:
            return False
    return True


def false_alarms(name: str) -> int:
    alarms = 0
    for seed in range(NOISE_TRIALS):
        generator, given = np.random.default_rng(seed), None
        sizes = NOISE.get(name, [300])
        x = generator.normal(size=(sum(sizes), CHANNELS))
        y = np.repeat(np.arange(len(sizes)), sizes)
        if name == "a number with long tails":
            y = generator.standard_cauchy(len(x))
        elif name == "two classes, given a number that reveals them":
            given, y = x[:, 0], x[:, 0] + generator.normal(size=len(x)) > 0
        alarms += leaks(x, y, seed, given)
    return alarms


def main(parts: list[str]) -> None:
    if "alarms" in parts:
        others = ["a number with long tails", "two classes, given a number that reveals them"]
        for name in [*NOISE, *others]:
            print(f"| {name} | {false_alarms(name)} of {NOISE_TRIALS} |", flush=True)
    if "leaks" in parts:
        for name, plant in LEAKS.items():
            rows = next((f"{n:,}" for n in ROWS if is_found(plant, n)), f"over {max(ROWS):,}")
            print(f"| {name} | {rows} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ["alarms", "leaks"])

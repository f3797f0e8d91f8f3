"""One epoch of GRAPE's GloVe or skip-gram. Runs in the peers' environment, which has no torch."""

import sys
import time

import numpy as np
from ensmallen import Graph, models

if __name__ == "__main__":
    name, edges, result, learning_rate, walks = sys.argv[1:]
    graph = Graph.from_csv(
        directed=False,
        edge_path=edges,
        edge_list_separator=",",
        edge_list_header=False,
        sources_column_number=0,
        destinations_column_number=1,
        verbose=False,
    )
    graph.enable()  # GRAPE's own speed-up, at the price of memory
    kind, extra = {
        "glove": (models.GloVe, {"alpha": 0.75, "maximum_cooccurrence_count_threshold": 10}),
        "skip-gram": (models.SkipGram, {"number_of_negative_samples": 5}),
    }[name]
    model = kind(
        embedding_size=128,
        epochs=1,
        walk_length=41,  # it counts nodes, not steps
        iterations=int(walks),
        window_size=10,
        learning_rate=float(learning_rate),
        random_state=1,
        verbose=False,
        **extra,
    )
    start = time.perf_counter()
    center, context = model.fit_transform(graph)
    seconds = time.perf_counter() - start
    rows = np.argsort(np.array(graph.get_node_names(), int))  # GRAPE numbers the nodes its own way
    np.savez(result, seconds=seconds, center=center[rows], context=context[rows])

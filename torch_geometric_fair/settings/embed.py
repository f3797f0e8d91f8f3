from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal, Self

from torch_geometric_fair.settings.audit import VectorSettings
from torch_geometric_fair.settings.base import Debias, Dim, setting
from torch_geometric_fair.utils.errors import InputError

# The defaults that depend on the model or the graph.
GLOVE_EPOCHS, GLOVE_LR = 5, 0.1
SKIP_GRAM_EPOCHS, SKIP_GRAM_LR, NUM_NEGATIVES = 1, 0.2, 5
STRENGTH = 1.0
TOTAL_ENTRIES = 100_000_000
# Small graphs need many walks from each node; on large ones they only cost time.
TOTAL_WALKS, FEWEST_WALKS, MOST_WALKS = 400_000, 10, 80
# From here on a row keeps at most 500 of the full counts, and local ones do better.
LOCAL_FROM_NODES, LOCAL_STEPS, STRANGERS = 200_000, 4, 10

_training = partial(setting, panel="Walks and training")


@dataclass(frozen=True, kw_only=True)
class EmbedSettings(VectorSettings):
    model: Annotated[
        Literal["glove", "glove-meta", "deepwalk", "node2vec"],
        setting(
            "glove-meta models the attribute apart; for its plain form add --debias none. "
            "node2vec takes --p and --q."
        ),
    ] = "glove"
    debias: Debias = None
    strength: Annotated[
        float | None,
        setting(f"MONET's λ. Only the default, {STRENGTH:g}, is a guarantee.", ge=0, le=1),
    ] = None
    keep_mean: Annotated[bool, setting("MONET moves the groups to their mean, not to 0.")] = False
    dim: Dim = 128
    epochs: Annotated[
        int | None,
        _training(f"Default: {GLOVE_EPOCHS} for GloVe, {SKIP_GRAM_EPOCHS} for the others.", ge=1),
    ] = None
    lr: Annotated[
        float | None,
        _training(f"The learning rate. Default: {GLOVE_LR} for GloVe, else {SKIP_GRAM_LR}.", gt=0),
    ] = None
    walks_per_node: Annotated[
        int | None,
        _training(
            f"Default: {MOST_WALKS} on small graphs, down to {FEWEST_WALKS} on large ones.", ge=1
        ),
    ] = None
    walk_length: Annotated[int, _training("Steps in a walk.", ge=1)] = 40
    window_size: Annotated[int, _training("The largest distance that counts.", ge=1)] = 10
    p: Annotated[float, _training("node2vec's return parameter.", gt=0)] = 1.0
    q: Annotated[float, _training("node2vec's in-out parameter.", gt=0)] = 1.0
    walks: Annotated[
        Literal["fairwalk", "crosswalk"] | None,
        _training("Steer the walks across the groups of the first --sensitive column."),
    ] = None
    directed: Annotated[bool, _training("Follow edges in their direction only.")] = False
    max_entries_per_row: Annotated[
        int | None,
        _training(
            f"Counts kept for a node. Default: {TOTAL_ENTRIES / 1e6:g} million over all.", ge=1
        ),
    ] = None
    num_negatives: Annotated[
        int | None,
        _training(
            f"Random nodes for each pair, in skip-gram. Default: {NUM_NEGATIVES}.", ge=1, le=100
        ),
    ] = None
    holdout: Annotated[
        float, setting("Share of edges that test utility. 0 saves a training run.", ge=0, le=0.5)
    ] = 0.1
    counting: Annotated[
        Literal["full", "local"] | None,
        _training(
            f"GloVe's counts. local takes {LOCAL_STEPS} steps from each node. Default: local from "
            f"{LOCAL_FROM_NODES:,} nodes, unless a setting of the full counts is given."
        ),
    ] = None

    def __post_init__(self) -> None:
        if (self.max_entries_per_row if self.is_skip_gram else self.num_negatives) is not None:
            option = "--max-entries-per-row" if self.is_skip_gram else "--num-negatives"
            raise InputError(f"{option} does not apply to --model {self.model}")
        if self.is_skip_gram and self.counting:
            raise InputError(f"--counting does not apply to --model {self.model}")
        if self.counting == "local" and self._shapes_full_counts:
            raise InputError(
                "--walk-length, --window-size and --max-entries-per-row need --counting full"
            )
        if self.model == "deepwalk" and (self.p, self.q) != (1, 1):
            raise InputError("deepwalk's walks are uniform; --p and --q need --model node2vec")

    @property
    def is_skip_gram(self) -> bool:
        return self.model in ("deepwalk", "node2vec")

    @property
    def _shapes_full_counts(self) -> bool:
        usual = EmbedSettings.walk_length, EmbedSettings.window_size, None
        return (self.walk_length, self.window_size, self.max_entries_per_row) != usual

    def in_words(self) -> str:
        """What runs, which the model's name alone does not say."""
        name = {"glove-meta": "GloVe-meta", "glove": "GloVe", "deepwalk": "DeepWalk"}
        plain = name.get(self.model, self.model)
        if self.debias == "none":
            return f"The model is {plain}, and nothing was removed."
        if self.debias != "monet":
            return f"The model is {plain}, and the attribute was removed after its training."
        if self.model != "glove-meta":
            return f"The model is {plain} with MONET."
        return (
            "The model is GloVe with MONET, as with --model glove. Only the figures from "
            "before are those of plain GloVe-meta, whose embeddings --debias none writes."
        )

    def suited_to(self, inputs: Any) -> Self:
        has_attribute = bool(inputs.sensitive)
        tunes_monet = self.strength is not None or self.keep_mean
        usual = "monet" if tunes_monet else "nonlinear"
        debias = self.debias or (usual if has_attribute else "none")
        asked = {
            f"--debias {debias}": debias != "none",
            "--model glove-meta": self.model == "glove-meta",
            f"--walks {self.walks}": self.walks,
        }
        for option in filter(asked.get, () if has_attribute else asked):
            raise InputError(f"{option} needs --nodes and --sensitive")
        if tunes_monet and debias != "monet":
            raise InputError("--strength and --keep-mean need --debias monet and an attribute")
        return super().suited_to(inputs).with_defaults(debias=debias)

    def completed(self, num_nodes: int) -> Self:
        """Fills what is still open after :meth:`suited_to`."""
        filled = self.with_defaults(
            strength=STRENGTH if self.debias == "monet" else None,
            walks_per_node=min(max(TOTAL_WALKS // num_nodes, FEWEST_WALKS), MOST_WALKS),
        )
        is_local = num_nodes >= LOCAL_FROM_NODES
        is_local &= not self._shapes_full_counts and self.walks_per_node is None
        if self.is_skip_gram:
            return filled.with_defaults(
                epochs=SKIP_GRAM_EPOCHS, lr=SKIP_GRAM_LR, num_negatives=NUM_NEGATIVES
            )
        counting = "local" if is_local else "full"
        return filled.with_defaults(epochs=GLOVE_EPOCHS, lr=GLOVE_LR, counting=counting)

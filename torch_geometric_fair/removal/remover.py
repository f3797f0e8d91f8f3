from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields
from os import PathLike
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
import torch
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.metadata_routing import UNUSED
from torch import Tensor

from torch_geometric_fair.io.storage.weights import REMOVER_FORMAT, save_weights
from torch_geometric_fair.metadata.attributes import (
    Attribute,
    Kinds,
    Metadata,
    as_attributes,
    check_length,
    check_some_vary,
)
from torch_geometric_fair.metadata.encoding import Encoding
from torch_geometric_fair.removal.class_names import class_names, coded_as_fitted
from torch_geometric_fair.removal.outline import OUTLINE_SHAPES, outline, warn_if_unlike
from torch_geometric_fair.removal.state import (
    ENCODING_SHAPES,
    State,
    checked_sizes,
    pack_encoding,
    unpack_encoding,
)
from torch_geometric_fair.utils.checks import as_embeddings
from torch_geometric_fair.utils.errors import InputError

Matrix = TypeVar("Matrix", Tensor, np.ndarray)

ROWS_AT_ONCE = 65536


@dataclass(kw_only=True, eq=False)
class Remover(TransformerMixin, BaseEstimator, ABC, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """What all removers share. Embeddings are ``[num_nodes, channels]``: an array or a tensor in,
    the same kind, dtype and device out. Integers become floats, and no gradient passes.

    A remover is a scikit-learn transformer. Where ``y`` is the task's label, as in a ``Pipeline``
    that ends in a classifier, pass the attribute as ``metadata``.

    Args:
        kind: ``'categorical'`` or ``'continuous'``, to override what the metadata's dtype says.

    Attributes:
        method: Its name in a saved file, and for ``pyg-fair filter --method``.
        needs_metadata: Whether :meth:`transform` needs the attribute of the rows that it is given.
    """

    method: ClassVar[str]
    needs_metadata: ClassVar[bool] = False
    _shapes: ClassVar[dict[str, str]]  # of the state, with a letter for each size; d is channels
    __metadata_request__fit: ClassVar = {"embeddings": UNUSED, "metadata": True}
    __metadata_request__transform: ClassVar = {"embeddings": UNUSED, "metadata": True}

    kind: Kinds = None
    _state: State = field(default_factory=dict, init=False, repr=False)
    _class_names: list[list[str] | None] = field(default_factory=list, init=False, repr=False)

    def __post_init__(self) -> None:
        """Checks the settings."""

    def __sklearn_is_fitted__(self) -> bool:
        return bool(self._state)

    @abstractmethod
    def _fit(self, x: Tensor, attributes: list[Attribute]) -> State:
        """All that is kept of the fit: aggregates, and nothing with an entry for each row."""

    @abstractmethod
    def _transform(self, x: Tensor, attributes: list[Attribute]) -> Tensor:
        """``attributes`` is empty unless :attr:`needs_metadata`."""

    def fit(
        self, embeddings: Tensor | np.ndarray, y: Metadata = None, *, metadata: Metadata = None
    ) -> Self:
        """Forgets any earlier fit, and fits on these rows.

        Args:
            embeddings: ``[num_nodes, channels]``.
            y: The attribute, unless ``metadata`` is given.
            metadata: A vector, a matrix or a list of them, with a row for each node. Integers are
                classes, with -1 for unknown, and floats are numbers, with NaN for unknown.
        """
        self.__post_init__()  # set_params checks nothing
        if (metadata := y if metadata is None else metadata) is None:
            raise InputError("fit needs the attribute: fit(embeddings, metadata)")
        x, attributes = _as_rows(embeddings), as_attributes(metadata, self.kind)
        check_length(attributes, len(x), "the embedding matrix")
        check_some_vary(attributes)
        self._class_names = class_names(attributes) if self.needs_metadata else []
        encoding = pack_encoding(Encoding.fit(attributes)) if self.needs_metadata else {}
        return self.load_state_dict(self._fit(x, attributes) | encoding | outline(x))

    def transform(self, embeddings: Matrix, metadata: Metadata = None) -> Matrix:
        """Returns cleaned rows, and leaves ``embeddings`` as it is. Warns if they are unlike the
        fitted ones, as those of a model that was trained again are.

        Args:
            embeddings: The fitted rows, or new ones with as many channels.
            metadata: Their attributes, as in the fit. Ignored unless :attr:`needs_metadata`.
        """
        channels, x = self._sizes(self.state_dict())["d"], _as_rows(embeddings)
        if x.size(1) != channels:
            raise InputError(
                f"the embeddings have {x.size(1)} channels, but the fit had {channels}"
            )
        warn_if_unlike(x, self._state)
        attributes = self._read(metadata, len(x)) if self.needs_metadata else []
        return _like(embeddings, self._transform(x, attributes))

    def fit_transform(
        self, embeddings: Matrix, y: Metadata = None, *, metadata: Metadata = None
    ) -> Matrix:
        """Fits on these rows, and returns them cleaned.

        Args:
            embeddings: ``[num_nodes, channels]``.
            y, metadata: As for :meth:`fit`.
        """
        metadata = y if metadata is None else metadata
        return self.fit(embeddings, metadata).transform(embeddings, metadata)

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the settings and the state, for :func:`load`.

        Args:
            path: The safetensors file to write.
        """
        # Through NumPy, since JSON does not take its numbers.
        shown = [each.name for each in fields(self) if each.repr]
        settings = {name: np.asarray(getattr(self, name)).tolist() for name in shown}
        settings["method"] = self.method
        settings |= {"class_names": self._class_names} if any(self._class_names) else {}
        save_weights(path, "remover", REMOVER_FORMAT, self.state_dict(), settings)

    @property
    def fitted_kinds(self) -> list[str]:
        """Each attribute's kind in the fit, if it :attr:`needs_metadata`."""
        if not self.needs_metadata:
            return []
        encoding = unpack_encoding(self.state_dict())
        is_class = dict(zip(encoding.attribute.tolist(), encoding.is_class.tolist(), strict=True))
        return ["categorical" if each else "continuous" for each in is_class.values()]

    def state_dict(self) -> State:
        """What was fitted. Its size does not depend on the number of rows."""
        if not self._state:
            raise InputError(f"this {type(self).__name__} is not fitted; call fit or fit_transform")
        return dict(self._state)

    def load_state_dict(self, state: State) -> Self:
        """Takes over another's fit.

        Args:
            state: The :meth:`state_dict` of a remover of this class.
        """
        self._sizes(state)
        self._state = {name: tensor.detach().cpu().clone() for name, tensor in state.items()}
        return self

    def _sizes(self, state: State) -> dict[str, int]:
        shapes = self._shapes | (ENCODING_SHAPES if self.needs_metadata else {})
        has_outline = OUTLINE_SHAPES.keys() & state.keys()  # a FANFilter's weights have none
        return checked_sizes(state, shapes | (OUTLINE_SHAPES if has_outline else {}))

    def _read(self, metadata: Metadata, num_rows: int) -> list[Attribute]:
        """With the kinds of the fit, whatever the dtype."""
        if metadata is None:
            raise InputError(
                f"{type(self).__name__} needs the attribute of the rows that it cleans; call "
                "transform(embeddings, metadata), or use LEACE or FAN, which need none"
            )
        encoding = unpack_encoding(self._state)
        metadata = coded_as_fitted(metadata, self._class_names, encoding)
        kinds = self.fitted_kinds
        attributes = [
            Attribute(values, kinds[number] == "categorical", f"attribute {number + 1}")
            for number, values in enumerate(encoding.read(metadata).unbind(dim=1))
        ]
        check_length(attributes, num_rows, "the embedding matrix")
        return attributes


def _as_rows(embeddings: Any) -> Tensor:
    """On the CPU, in float32 or float64."""
    if not isinstance(embeddings, Tensor):
        # Torch takes neither read-only arrays nor reversed ones.
        embeddings = np.require(embeddings, requirements=["C", "W"])
        if embeddings.dtype.kind not in "biuf":
            raise InputError(f"embeddings must hold real numbers, got {embeddings.dtype}")
    x = as_embeddings(embeddings)
    return x.to(torch.promote_types(x.dtype, torch.float32))


def _like(given: Any, rows: Tensor) -> Any:
    if isinstance(given, Tensor):
        dtype = given.dtype if given.is_floating_point() else torch.float32
        return rows.to(given.device, dtype).reshape(given.shape)
    array = np.asarray(given)
    kind = array.dtype if array.dtype.kind == "f" else np.float32
    return rows.numpy().astype(kind, copy=False).reshape(array.shape)

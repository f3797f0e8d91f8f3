"""Two tables may number the same classes differently, so a remover goes by their names."""

from dataclasses import replace

import torch

from torch_geometric_fair.metadata.attribute_column import spelled_as
from torch_geometric_fair.metadata.attributes import Attribute, Metadata
from torch_geometric_fair.metadata.encoding import Encoding
from torch_geometric_fair.utils.errors import InputError


def class_names(attributes: list[Attribute]) -> list[list[str] | None]:
    return [None if each.labels is None else list(each.labels) for each in attributes]


def coded_as_fitted(metadata: Metadata, names: list[list[str] | None], fit: Encoding) -> Metadata:
    """A fit on bare numbers has those numbers as its classes' names."""
    if not isinstance(metadata, list):
        return metadata
    coded = list(metadata)
    for number, column in enumerate(metadata):
        values = fit.value[(fit.attribute == number) & fit.is_class].tolist()
        if isinstance(column, Attribute) and column.labels is not None:
            own = names[number] if number < len(names) else None
            codes = {own[int(v)] if own else f"{v:.15g}": v for v in values}
            column = spelled_as(column, list(codes))
            for label in map(column.label, column.distinct.tolist()):
                if label not in codes:
                    raise InputError(
                        f"{column.name} has the class {label!r}, and the remover was fitted on "
                        f"{list(codes)[:10] or 'a number'}"
                    )
            table = torch.tensor(
                [*(codes.get(each, -1) for each in column.labels or ()), torch.nan]
            )
            recoded = table.double()[column.values.nan_to_num(-1).long()]
            coded[number] = replace(column, values=recoded, labels=None)
    return coded

import re

from torch_geometric_fair.utils.errors import InputError


def check_owner_name(name: str) -> str:
    """A name is also that of a folder or a file."""
    if not (isinstance(name, str) and re.fullmatch(r"\w[\w-]{0,59}", name)):
        raise InputError(f"an owner's name is up to 60 letters, digits, _ and -, got {name!r}")
    return name

from importlib.util import find_spec

from torch_geometric_fair.utils.errors import InputError

_FEDERATED = ("cryptography", "filelock", "grpc", "private_set_intersection")


def require_federated() -> None:
    if missing := [name for name in _FEDERATED if find_spec(name) is None]:
        raise InputError(
            f"this needs the extra [federated], as {missing[0]} is not installed; in a clone, run "
            'pip install ".[federated]"'
        )

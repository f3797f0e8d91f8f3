import sys
from collections.abc import Sequence

import typer

from torch_geometric_fair.cli.audit import audit
from torch_geometric_fair.cli.demo import demo
from torch_geometric_fair.cli.embed import embed
from torch_geometric_fair.cli.federate import federate
from torch_geometric_fair.cli.filter import filter
from torch_geometric_fair.cli.kge import kge
from torch_geometric_fair.cli.peer import keygen, peer, status
from torch_geometric_fair.utils.errors import DivergenceError, InputError

app = typer.Typer(
    help="Remove a sensitive attribute from graph embeddings, and check that it is gone.",
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (demo, embed, kge, filter, audit, federate, keygen, peer, status):
    app.command()(command)


def main(arguments: Sequence[str] | None = None) -> int:
    """A user's mistake gets one line and exit status 2."""
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        return app(list(arguments) or ["--help"], prog_name="pyg-fair", standalone_mode=False) or 0
    except (InputError, DivergenceError) as error:
        message = str(error)
    except MemoryError as error:
        message = f"the memory ran out. {error}"
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except typer.TyperException as error:
        message = error.format_message()
    typer.echo(f"error: {' '.join(message.splitlines())}", err=True)
    return 2

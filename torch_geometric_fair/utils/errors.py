class InputError(ValueError):
    """A mistake in the caller's data or arguments. The command line prints it as one line."""


class DivergenceError(RuntimeError):
    """Training left the range in which its result means anything."""

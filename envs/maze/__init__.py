"""Registration."""


def register() -> None:
    """Register the ids."""

"""What the runner raises."""


class UsageError(ValueError):
    """An option, a file or a suite cannot be used. The message names the cause."""

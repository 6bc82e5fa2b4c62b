"""The error for a request that the user can mend."""


class LeaderboardError(ValueError):
    """The message gives the cause, then the way out."""

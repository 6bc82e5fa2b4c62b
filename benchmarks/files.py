"""Writing a file so that it appears whole or not at all."""

from leaderboard.files import write_whole

__all__ = ["write_whole"]

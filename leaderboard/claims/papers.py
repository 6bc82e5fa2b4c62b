"""The claims of the two papers, each with the rule that tests it. No rule depends on any result."""

from leaderboard.claims import comet, cosmos

CLAIMS = (*comet.CLAIMS, *cosmos.CLAIMS)

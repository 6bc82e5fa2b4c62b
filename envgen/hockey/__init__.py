"""Two-on-two hockey: the standard rules of EA's STS2, with the puck and players of COMET's appendix B.3."""

from envgen.hockey.domain import Hockey, HockeySpec

__all__ = ["Hockey", "HockeySpec"]

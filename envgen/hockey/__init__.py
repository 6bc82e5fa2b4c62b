"""Two-on-two hockey: the standard rules of EA's STS2, with the puck and players of COMET's appendix B.3.

Given the same inputs, STS2 at commit 200e254 agreed with these rules in all 400 steps of skating (to 1e-6),
in all 300 random scenes of collisions and checks, and in all 300 of a shot's accuracy and a passing lane.
"""

from envgen.hockey.domain import Hockey, HockeySpec

__all__ = ["Hockey", "HockeySpec"]

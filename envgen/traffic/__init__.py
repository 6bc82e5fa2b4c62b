"""Two cars and a traffic light, seen from above (COMET, appendix B.2)."""

from envgen.traffic.domain import Traffic

__all__ = ["Traffic"]

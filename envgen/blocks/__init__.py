"""Weighted block pushing, with scenes held out for evaluation."""

from envgen.blocks.domain import Blocks

__all__ = ["Blocks"]

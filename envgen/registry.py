"""The domains by name. Each is imported only when it is used, which keeps `--help` quick."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

from envgen.errors import unknown

if TYPE_CHECKING:
    from envgen.domain import Domain


class Registration(NamedTuple):
    target: str
    summary: str


DOMAINS = {
    "blocks": Registration("envgen.blocks:Blocks", "Weighted block pushing with held-out scenes."),
    "particles": Registration(
        "envgen.particles:Particles", "Particles under rules that vary by environment."
    ),
    "traffic": Registration("envgen.traffic:Traffic", "Two cars and a traffic light, seen from above."),
    "hockey": Registration("envgen.hockey:Hockey", "Two-on-two hockey with three kinds of player."),
}


def domain_type(name: str) -> "type[Domain[Any]]":
    if name not in DOMAINS:
        raise unknown("domain", name, DOMAINS)
    return resolve_name(DOMAINS[name].target)

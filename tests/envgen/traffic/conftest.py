import numpy as np
import pytest

from envgen.traffic import Traffic
from envgen.traffic.scenarios import Scenarios


@pytest.fixture(scope="session")
def traffic():
    return lambda **options: Traffic(Traffic.spec_type(**options))


@pytest.fixture
def scenario():
    """One start. The lamp is green from clock 0, yellow from 30, and red from 40 to 64."""

    def make(x, speed, y=(0.0, 3.5), slow=(False, False), obeys=True, line=12.0, clock=0):
        return Scenarios(*(np.array([value]) for value in (x, y, speed, slow, obeys, line, clock)))

    return make

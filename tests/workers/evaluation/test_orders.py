import numpy as np
import pytest

from workers.evaluation.orders import CAPPED, PEERS, Sales, later_orders
from workers.evaluation.sample import Sample


@pytest.mark.parametrize("later_rate", [0.3, 0.02], ids=["the trouble lasts", "it has passed"])
def test_the_backtest_shows_whether_capped_services_stayed_worse(later_rate):
    random = np.random.default_rng(0)
    user = np.arange(20_000)
    service = random.integers(0, 50, len(user))
    day = 19_000 + random.integers(0, 181, len(user))
    rate = np.select([service >= 5, day <= 19_090], [0.02, 0.3], later_rate)
    sales = Sales(service, user, day, random.random(len(user)) < rate)
    sample = Sample(user, service, random.integers(3, 6, len(user)) * 1.0, day, user >= 0)
    found = {m.case: m.value for m in later_orders(sample, sales) if m.method == "share bad"}
    assert found[CAPPED] == pytest.approx(later_rate, abs=0.04)
    assert found[PEERS] == pytest.approx(0.02, abs=0.01)

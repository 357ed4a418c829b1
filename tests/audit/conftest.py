import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def table():
    """Two columns decide ``sick``; ``copy`` repeats one of them, and 40 are noise."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        rng.normal(size=(500, 42)).round(3), columns=["a", "b", *(f"noise{k}" for k in range(40))]
    )
    sick = table.a + table.b + rng.normal(size=500) / 4 > 0
    return table.assign(
        copy=table.b, site=rng.choice(["north", "south"], 500), sick=np.where(sick, "yes", "no")
    )

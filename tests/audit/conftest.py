import numpy as np
import pandas as pd
import pytest
from fake_images import BOX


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


@pytest.fixture
def known_window(monkeypatch):
    """AutoCrop is given the window of `fake_images.scenes`, for tests that need not wait for it to be learned."""
    from enoughdata._images.crop import basics as _focus
    from enoughdata._images.crop import transformers as _transformers

    focus = _focus.StillFocus(np.array(BOX) / 32, np.eye(2))
    monkeypatch.setattr(_transformers, "learn_from_pixels", lambda *arguments, **options: focus)


@pytest.fixture
def main_stages_only(monkeypatch):
    """For tests that need not wait for the effective dimension, for rival models or for planning."""
    from enoughdata._audit import stages

    main = [stage for stage in stages.STAGES if stage.name not in ("planning", "models", "dimension")]
    monkeypatch.setattr(stages, "STAGES", main)

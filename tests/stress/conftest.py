import gc

import pytest


@pytest.fixture(autouse=True)
def _collect_garbage_as_often_as_users_do():
    """Memory stays flat only so, and native code meets the collector at more places."""
    others = gc.get_threshold()
    gc.set_threshold(700)
    yield
    gc.set_threshold(*others)

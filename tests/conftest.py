import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """Finds a published data set under $MMIR_DATA (by default `data/`), or skips the test."""
    root = Path(os.environ.get("MMIR_DATA", Path(__file__).parents[1] / "data"))

    def find(name):
        if not (root / name).exists():
            pytest.skip(f"needs the published {name}: set MMIR_DATA to the folder that holds it")
        return root / name

    return find

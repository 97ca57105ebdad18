import os
from pathlib import Path

import pytest
from hypothesis import settings

# The same few examples on every run, and no limit on their time.
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real scans, which are not part of the repository."""
    folder = Path(os.environ.get("PLACENTASEG_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"No real scans in {folder}. Set PLACENTASEG_DATA to their folder.")
    return folder

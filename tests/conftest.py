from pathlib import Path

import pytest

DATASETS = Path(__file__).parents[2] / "shared" / "datasets"


@pytest.fixture(scope="session")
def datasets():
    if not DATASETS.is_dir():
        pytest.skip("the benchmark graphs are not in ../shared/datasets")
    return DATASETS

import pytest
from web import sample


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    return sample.train(tmp_path_factory.mktemp("run"))


@pytest.fixture(scope="session")
def unmeasured_run(tmp_path_factory):
    """With no metrics, no probabilities and no attention."""
    return sample.train(tmp_path_factory.mktemp("unmeasured"), holdout=0, model="distmult")


@pytest.fixture(scope="session")
def split_run(tmp_path_factory):
    return sample.train_on_splits(tmp_path_factory.mktemp("split"))

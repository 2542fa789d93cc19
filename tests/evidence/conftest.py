import numpy as np
import pytest
from toys import SMALL, towns

import intse


@pytest.fixture(scope="session")
def train(tmp_path_factory):
    def trained(data, **settings):
        settings = {**SMALL, "evidence": True, "steps": 60, **settings}
        return intse.train(data, tmp_path_factory.mktemp("run"), **settings)

    return trained


@pytest.fixture(scope="session")
def coast():
    """Twenty animals and foods, in given splits. Most animals eat most of what grows where they live."""
    rng = np.random.default_rng(0)
    animals = ["otter", *(f"animal{n}" for n in range(10))]
    foods = ["crab", *(f"food{n}" for n in range(5))]
    facts = [(animal, "lives_in", f"bay{n % 3}") for n, animal in enumerate(animals)]
    facts += [(f"bay{n % 3}", "holds", food) for n, food in enumerate(foods)]
    meals = [(a, "eats", f) for i, a in enumerate(animals) for j, f in enumerate(foods) if i % 3 == j % 3]
    meals = [meals[row] for row in rng.permutation(np.arange(1, len(meals)))]  # all but otter eats crab
    return intse.read({"train": facts + meals[6:], "valid": meals[:4], "test": meals[4:6]})


@pytest.fixture(scope="session")
def run(train, coast):
    return train(coast)


@pytest.fixture(scope="session")
def uncalibrated(train, coast):
    return train(coast, evidence=False)


@pytest.fixture(scope="session")
def refitted(train):
    """A single file, from which one fact is missing."""
    return train([fact for fact in towns() if fact != ("person0", "speaks", "language0")], holdout=0.2)

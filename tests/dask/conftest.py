import numpy as np
import pytest
from distributed import Client, LocalCluster


@pytest.fixture(scope="session")
def cluster():
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        memory_limit="2GB",
    ) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2, timeout=60)
        yield client


@pytest.fixture
def assert_same_model():
    """Bit for bit, in all that predictions depend on."""

    def learned(model):
        state = model.__getstate__()["learned"]
        return {name: state.get(name) for name in ("schema", "outputs", "trees", "tests", "counts")}

    return lambda one, other: np.testing.assert_equal(learned(one), learned(other))

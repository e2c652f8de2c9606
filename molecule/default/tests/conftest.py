import pytest
from support.local import Local


@pytest.fixture(scope="session")
def cluster():
    return Local("molecule-default")


@pytest.fixture(scope="session")
def kube(cluster):
    return cluster.kube

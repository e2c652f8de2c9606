import pytest
from support.local import Local, dns_restarts


@pytest.fixture(scope="session")
def cluster():
    return Local("molecule-default")


@pytest.fixture(scope="session")
def kube(cluster):
    return cluster.kube


@pytest.fixture(scope="session", autouse=True)
def first_dns_restarts(kube):
    """Before any test stops a node."""
    return dns_restarts(kube)

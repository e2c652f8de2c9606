import pytest


@pytest.fixture
def cluster(built):
    """The module's own cluster, `built`, as plain kubeadm left it."""
    built.back_to_stock()
    return built

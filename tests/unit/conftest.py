import pytest

from .fake_node import FakeNode


@pytest.fixture
def node(tmp_path):
    node = FakeNode(tmp_path)
    yield node
    node.close()

import pytest

from .queue import FakeQueue


@pytest.fixture
def queue(monkeypatch, capsys):
    return FakeQueue(monkeypatch, capsys)

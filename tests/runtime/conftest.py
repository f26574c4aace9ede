import pytest

from tests.support.turnstile import Turnstile


@pytest.fixture
def turnstile():
    return Turnstile()

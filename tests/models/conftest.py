import pytest

from tests.models.services import Service


@pytest.fixture(params=["spec", "spec-streamed", "object", "object-streamed"])
def service(request, server):
    """The loopback server as a spec and as a user's object, streamed and not."""
    return Service.of(server, request.param)


@pytest.fixture(params=["spec", "spec-streamed"])
def spec(request, server):
    return Service.of(server, request.param)


@pytest.fixture
def plain(server):
    return Service.of(server, "spec")

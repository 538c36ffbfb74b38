from tests.host.live.conftest import field, make_field  # noqa: F401

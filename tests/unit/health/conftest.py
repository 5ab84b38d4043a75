import pytest

from ansible_collections.shakedown.cluster.plugins.plugin_utils._options import read_options
from ansible_collections.shakedown.cluster.plugins.plugin_utils._suites.health.settings import Settings


@pytest.fixture
def settings():
    """settings(ignore=[...]) reads health_ignore as a run would."""

    def read(**variables):
        return Settings.from_options(read_options(["health"], lambda name: variables.get(name.removeprefix("health_"))))

    return read

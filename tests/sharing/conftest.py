import pytest


@pytest.fixture(autouse=True)
def shared_caches(pytestconfig, monkeypatch):
    """Each test has a home of its own. The model and the compiled rules are kept between tests, and between runs."""
    monkeypatch.setenv("HF_HUB_CACHE", str(pytestconfig.cache.mkdir("models")))
    monkeypatch.setenv("KF_RULE_CACHE_DIR", str(pytestconfig.cache.mkdir("rules")))

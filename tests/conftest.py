import pytest


@pytest.fixture(autouse=True)
def private_data_folder(tmp_path_factory, monkeypatch):
    """Keep the default store out of the user's own data folder."""
    monkeypatch.setenv("CTXFOLD_HOME", str(tmp_path_factory.mktemp("data")))

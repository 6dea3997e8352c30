import pytest


@pytest.fixture(autouse=True)
def no_telemetry(monkeypatch):
    for name, value in {
        "LANGSMITH_TRACING": "false",
        "OPENAI_AGENTS_DISABLE_TRACING": "1",
        "DO_NOT_TRACK": "1",
    }.items():
        monkeypatch.setenv(name, value)

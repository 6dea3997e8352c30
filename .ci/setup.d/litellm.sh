# LiteLLM, with only the packages that its proxy needs in order to start. Its own `proxy` extra is far larger, and
# would downgrade others. OpenTelemetry's SDK records the spans of folds.
pip install --quiet 'litellm>=1.115.1,<2' apscheduler backoff expression fastapi fastapi-sso meteorjson pynacl \
    python-multipart redis semver opentelemetry-sdk

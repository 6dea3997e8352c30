# The tests start their own throwaway servers (tests/support/postgres.py), so that they can also stop and freeze them.
if ! ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends postgresql
fi
python -m pip install --quiet -e ".[postgres]"

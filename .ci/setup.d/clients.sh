# One real coding client, for tests/clients. It runs in a network namespace that has only loopback.
export CTXFOLD_CLIENTS="${CTXFOLD_CLIENTS:-$HOME/.cache/ctxfold-clients}"
if ! command -v ip >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends iproute2
fi
.ci/clients "$CTXFOLD_CLIENTS"

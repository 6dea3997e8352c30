# llama.cpp and a very small model, for the tests that need a real model server (tests/support/llama.py).
# Both are kept in one folder, so a second run does nothing.
export CTXFOLD_LLAMA="${CTXFOLD_LLAMA:-$HOME/.cache/ctxfold-llama}"

if [ ! -x "$CTXFOLD_LLAMA/env/bin/llama-server" ]; then
    micromamba create --quiet --yes --prefix "$CTXFOLD_LLAMA/env" --channel conda-forge 'llama.cpp=*=cpu*'
fi

if [ ! -f "$CTXFOLD_LLAMA/model.gguf" ]; then
    python3 -m venv "$CTXFOLD_LLAMA/convert"
    "$CTXFOLD_LLAMA/convert/bin/pip" install --quiet 'gguf>=0.19' 'huggingface_hub>=2.9' 'safetensors>=0.8'
    "$CTXFOLD_LLAMA/convert/bin/python" "$(dirname "${BASH_SOURCE[0]}")/llama_model.py" "$CTXFOLD_LLAMA/model.gguf"
    rm -r "$CTXFOLD_LLAMA/convert"
fi

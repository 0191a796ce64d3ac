# Sourced by the other scripts: enters the checkout and installs it, with the given extras, into .venv.
cd "$(dirname "${BASH_SOURCE[0]}")/.."

install_with() {
    # ONNX Runtime and TensorRT have no builds for a Python newer than .python-version's.
    [ -x .venv/bin/pip ] || "$(command -v "python$(<.python-version)" || echo python3)" -m venv .venv
    export PATH="$PWD/.venv/bin:$PATH"
    echo "Installing edgetrack[$1] into .venv. The first time, this takes a few minutes."
    pip install --quiet --editable ".[$1]"
}

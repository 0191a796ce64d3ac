#!/usr/bin/env bash
# Installs all that the tests need, then runs ruff, mypy and pytest. Arguments go to pytest.
set -euo pipefail
source "$(dirname "$0")/setup.sh"
install_with test

# Versions that the tests meet in child processes, and that cannot share the main environment.
side=$PWD/.venv/side
install_apart() {
    local python=$1 folder=$side/$2
    shift 2
    [ -d "$folder" ] && return
    rm -rf "$folder.partial"
    "$python" -m pip install --quiet --no-warn-conflicts --target "$folder.partial" "$@"
    mv "$folder.partial" "$folder"
}
install_tensorrt() {
    if [ "$(uname -sm)" = "Linux x86_64" ]; then install_apart "$@"; fi
}
# The tools that the metrics are checked against. They ask for OpenCV's desktop build, which clashes with ours.
install_apart python references --no-deps trackeval==1.3.0 got10k==0.1.3 scikit-image lazy-loader shapely six tabulate wget
install_tensorrt python tensorrt-11 tensorrt-lean-cu13==11.4.0.106

# The base install alone, on the project's Python and on JetPack 6's versions.
install_base() {
    local folder=$side/python-$1
    shift
    "$folder/bin/python" -m pip install --quiet "$@" av ijson tqdm
    touch "$folder/complete"
}
if [ ! -e "$side/python-newest/complete" ]; then
    python -m venv --clear "$side/python-newest"
    install_base newest numpy onnxruntime opencv-python-headless
fi
if command -v micromamba >/dev/null; then # without it, JetPack's tests skip
    if [ ! -e "$side/python-oldest/complete" ]; then
        rm -rf "$side/python-oldest"
        micromamba create --quiet --yes --prefix "$side/python-oldest" --override-channels --channel conda-forge python=3.10 pip
        install_base oldest "numpy<2" "onnxruntime==1.23.*" "opencv-python-headless<4.12"
    fi
    # TensorRT 10 has no build for the project's Python.
    install_tensorrt "$side/python-oldest/bin/python" tensorrt-10 tensorrt-lean-cu12==10.16.1.11 "cuda-bindings==12.*"
fi

# A real RTSP server and a virtual display. Where they cannot be installed, their tests skip.
system=(python3-gi gir1.2-gst-rtsp-server-1.0 gstreamer1.0-plugins-{base,good,ugly} xvfb)
if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null && ! dpkg --status "${system[@]}" &>/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "${system[@]}" >/dev/null
fi

ruff check .
ruff format --check .
mypy
pytest --numprocesses 2 --dist worksteal "$@"

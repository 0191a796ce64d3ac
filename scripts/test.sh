#!/usr/bin/env bash
# Installs all that the tests need, then runs ruff, mypy and pytest. Arguments go to pytest.
set -euo pipefail
source "$(dirname "$0")/setup.sh"
install_with test

# Versions that the tests meet in child processes, and that cannot share the main environment.
install_apart() {
    local folder=.venv/side/$1
    shift
    [ -d "$folder" ] && return
    rm -rf "$folder.partial"
    pip install --quiet --no-warn-conflicts --target "$folder.partial" "$@"
    mv "$folder.partial" "$folder"
}
# The tools that the metrics are checked against. They ask for OpenCV's desktop build, which clashes with ours.
install_apart references --no-deps trackeval==1.3.0 got10k==0.1.3 scikit-image lazy-loader shapely six tabulate wget
if [ "$(uname -sm)" = "Linux x86_64" ]; then
    install_apart tensorrt-10 tensorrt-lean-cu12==10.16.1.11
    install_apart tensorrt-11 tensorrt-lean-cu13==11.4.0.106
fi

# The base install on JetPack 6's versions, and on the newest Python that ONNX Runtime has wheels for.
install_python() {
    local folder=$PWD/.venv/side/python-$1 version=$2
    shift 2
    [ -e "$folder/complete" ] && return
    rm -rf "$folder"
    micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "python=$version" pip
    "$folder/bin/python" -m pip install --quiet "$@" av ijson tqdm
    touch "$folder/complete"
}
if command -v micromamba >/dev/null; then # without it, their tests skip
    install_python oldest 3.10 "numpy<2" "onnxruntime==1.23.*" "opencv-python-headless<4.12"
    install_python newest 3.14 numpy onnxruntime opencv-python-headless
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

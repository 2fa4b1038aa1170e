# Sourced by the scripts beside it. Installs what they need: under target/, except for Debian's packages.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# python_with NAME REQUIREMENTS makes the virtual environment target/NAME.
python_with() {
    if ! cmp --silent "$2" "target/$1/requirements.txt"; then
        python3 -m venv "target/$1"
        "target/$1/bin/pip" install --quiet --disable-pip-version-check --requirement "$2"
        cp "$2" "target/$1/requirements.txt"
    fi
}

# debian_package PROGRAM PACKAGE installs the package, unless the program is there.
debian_package() {
    command -v "$1" > /dev/null && return
    local as_root=()
    [ "$EUID" = 0 ] || as_root=(sudo)
    "${as_root[@]}" apt-get update --quiet
    "${as_root[@]}" apt-get install --quiet --yes --no-install-recommends "$2"
}

# conda_packages NAME PACKAGE... installs them in target/NAME, and puts their programs first on the path.
conda_packages() {
    local prefix=$PWD/target/$1
    shift
    [ -d "$prefix/bin" ] || micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "$@"
    PATH="$prefix/bin:$PATH"
}

install_pyasc() {
    python_with pyasc crates/asc-build/benches/peers/requirements-pyasc.txt
    export PYASC_PYTHON="$PWD/target/pyasc/bin/python"
}

python_with tools .ci/requirements.txt
PATH="$PWD/target/tools/bin:$PATH"

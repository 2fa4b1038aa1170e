# Sourced by the scripts beside it. Installs what they need under target/.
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

install_pyasc() {
    python_with pyasc crates/asc-build/benches/peers/requirements-pyasc.txt
    export PYASC_PYTHON="$PWD/target/pyasc/bin/python"
}

python_with tools .ci/requirements.txt
PATH="$PWD/target/tools/bin:$PATH"

# Sourced by the other scripts: goes to the project's root, and activates .venv with the project
# installed at the pinned versions. EXTRAS may be "[dev]"; PYTHON may name an interpreter.
cd "$(dirname "$0")"
until [ -f pyproject.toml ] || [ "$PWD" = / ]; do cd ..; done

if [ ! -x .venv/bin/pip ]; then
    for python in "${PYTHON:-python3}" python3.14 python3.13 python3.12 python3.11 ""; do
        if [ -z "$python" ]; then
            echo "error: stepstones needs Python 3.11 to 3.14; name one with PYTHON=" >&2
            exit 1
        fi
        "$python" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))' 2>/dev/null && break
    done
    "$python" -m venv .venv
fi
PATH="$PWD/.venv/bin:$PATH"

wanted="$PWD $(cat pyproject.toml requirements-dev.txt | cksum) ${EXTRAS:-}"
if ! grep -qF "$wanted" .venv/installed 2>/dev/null; then
    echo "Installing into .venv; this takes a minute or two, once." >&2
    python -m pip install --quiet --disable-pip-version-check \
        --constraint requirements-dev.txt --editable ".${EXTRAS:-}"
    echo "$wanted" >.venv/installed
fi

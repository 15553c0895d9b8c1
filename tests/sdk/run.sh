#!/usr/bin/env bash
# Builds both SDKs, installs each alone, and tests them against target/debug/ai-memory, or
# AI_MEMORY_TEST_BINARY. Any arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/../.."
work="$PWD/target/sdk"

# shellcheck source=sdk/tools.sh
. sdk/tools.sh
pip install --quiet --disable-pip-version-check --requirement tests/clients/requirements.txt

rm -rf "$work/dist" "$work/clean"
sdk/build.sh "$work/dist" >/dev/null
python3 -m venv --without-pip "$work/clean/python"
python="$work/clean/python/bin/python"
pip --python "$python" install --quiet --disable-pip-version-check --no-compile \
    "$work"/dist/*.whl --constraint tests/deploy/requirements.txt pytest
npm install --prefix "$work/clean/node" --prefer-offline --no-package-lock --no-audit --no-fund \
    --loglevel error "$work"/dist/*.tgz

# From the wheel, as its users get the types.
mypy --strict --cache-dir "$work/mypy-wheel" --python-executable "$python" tests/sdk/typed_usage.py
rm -rf "$stage/tests"
cp -R tests/sdk/typescript "$stage/tests"
(cd "$stage" && tsc --project tests --outDir "$work/clean/node/tests")

"$python" -m pytest --quiet -p no:cacheprovider tests/sdk --ignore tests/sdk/adapters "$@"

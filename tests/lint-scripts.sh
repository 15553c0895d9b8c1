#!/usr/bin/env bash
# Lints the console, the SDKs and their tests, checks their sources' types, and that the SDKs match openapi.json.
set -euo pipefail
cd "$(dirname "$0")/.."

# shellcheck source=sdk/tools.sh
. sdk/tools.sh

sdk/generate.sh --check
prettier --log-level warn --config sdk/typescript/package.json --check src/server/console sdk/typescript tests/sdk/typescript
tsc --project src/server/console
NODE_PATH="$stage/node_modules" eslint --max-warnings 0 --config tests/console/eslint.config.cjs src/server/console/web

# Installing the Python SDK brings the packages whose types it uses.
pip install --quiet --disable-pip-version-check --no-build-isolation \
    --constraint tests/clients/requirements.txt mypy ./sdk/python
# The adapters need their frameworks, so tests/sdk/adapters.sh checks them.
mypy --strict --cache-dir /dev/null --exclude /adapters/ sdk/python/src sdk/generate.py

# ESLint and tsc look for packages beside the files, so they run on copies.
rm -rf "$stage/src" "$stage/tests" "$stage/clients"
cp -R sdk/typescript/. "$stage"
cp -R tests/sdk/typescript "$stage/tests"
install -D -m 644 -t "$stage/clients" tests/clients/*.js
(cd "$stage" && tsc && eslint --max-warnings 0 src tests)
(cd "$stage/clients" && eslint --max-warnings 0 .)

#!/usr/bin/env bash
# Drives the console in headless Chromium against target/debug/ai-memory, or AI_MEMORY_TEST_BINARY.
# Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/../.."

# shellcheck source=sdk/tools.sh
. sdk/tools.sh
pip install --quiet --disable-pip-version-check --requirement tests/console/requirements.txt

pytest --quiet -p no:cacheprovider tests/console "$@"

#!/usr/bin/env bash
# Installs the wheel that run.sh built with its extras, then checks each adapter's types and tests it with its
# real framework. Any arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/../.."
work="$PWD/target/sdk"
adapters=sdk/python/src/ai_memory_client/adapters
tests=tests/sdk/adapters

# shellcheck source=sdk/tools.sh
. sdk/tools.sh
wheel=$(ls "$work"/dist/*.whl)

# The arguments are a file of pinned packages in $tests, and the wheel's extras to install with them.
prepare() {
    folder="$work/adapters/${1%.txt}"
    python="$folder/bin/python"
    local install=(pip --python "$python" install --quiet --disable-pip-version-check --no-compile)
    [ -x "$python" ] || python3 -m venv --without-pip "$folder"
    "${install[@]}" --force-reinstall --no-deps "$wheel"
    "${install[@]}" --requirement "$tests/$1" --constraint tests/deploy/requirements.txt pytest "${wheel}[$2]"
}

prepare requirements.txt langgraph,openai-agents,pydantic-ai
mypy --strict --cache-dir "$folder/mypy" --python-executable "$python" --exclude crewai.py $adapters
"$python" -m pytest --quiet -p no:cacheprovider $tests --ignore $tests/test_crewai.py "$@"

prepare requirements-crewai.txt crewai
mypy --strict --cache-dir "$folder/mypy" --python-executable "$python" $adapters/crewai.py
"$python" -m pytest --quiet -p no:cacheprovider $tests/test_crewai.py "$@"

#!/usr/bin/env bash
# Runs others' clients against target/debug/ai-memory, or AI_MEMORY_TEST_BINARY. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/../.."
suite=tests/clients
installed="$PWD/target/clients"

[ -x "$installed/venv/bin/pip" ] || python3 -m venv "$installed/venv"
"$installed/venv/bin/pip" install --quiet --disable-pip-version-check -r $suite/suite.txt

# The conformance suite needs Node 22.
PATH="$installed/node/bin:$PATH"
if ! node -e 'process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)' 2>/dev/null; then
    command -v micromamba >/dev/null || { echo "install Node 22, or micromamba to fetch it" >&2; exit 1; }
    micromamba create --quiet --yes --prefix "$installed/node" --channel conda-forge nodejs=22
    hash -r
fi
if ! cmp -s $suite/package.json "$installed/js/installed.json"; then
    rm -rf "$installed/js"
    install -D -m 644 $suite/package.json "$installed/js/package.json"
    npm install --prefix "$installed/js" --no-package-lock --no-audit --no-fund --loglevel error
    cp $suite/package.json "$installed/js/installed.json"
fi
# Node looks for packages beside the script.
cp $suite/*.js "$installed/js"

# With no network but loopback, no generated input can make the daemon reach anything.
isolated=(unshare --net)
# Not mapped to root, which Postgres refuses.
[ "$(id -u)" = 0 ] || isolated+=(--map-current-user --keep-caps)
PATH="$PATH:/usr/sbin" exec "${isolated[@]}" sh -c 'ip link set lo up && exec "$@"' sh \
    "$installed/venv/bin/pytest" --quiet -p no:cacheprovider $suite "$@"

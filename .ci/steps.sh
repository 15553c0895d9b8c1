# shellcheck shell=bash
# The steps of .ci/run and .ci/full. Each installs what it needs, so a workflow can run them as parallel jobs.
# Sourced from the repository's root.

venv="$PWD/target/venv"
tools="$PWD/target/tools"
# The tools' folder comes last, so that their libraries' own programs hide none of the system's.
PATH="$PATH:/usr/sbin:$tools/bin"
export AI_MEMORY_MODELS_DIR="${AI_MEMORY_MODELS_DIR:-$PWD/target/models}"
export AI_MEMORY_NO_CONFIG=1 AI_MEMORY_TEST_PYTHON="$venv/bin/python"
# A test that cannot run fails instead of skipping.
export AI_MEMORY_TEST_NO_SKIPS=1
# Nothing is built twice here, so the compiler need not save its work for a next time.
export CARGO_INCREMENTAL="${CARGO_INCREMENTAL:-0}"
mkdir -p target

# Runs a command, and says how long it took.
timed() {
    local started=$SECONDS
    echo "== $*"
    "$@"
    echo "== $* took $((SECONDS - started)) s"
}

# Each argument is a program, and the Debian package that has it.
install_from_debian() {
    local pair missing=() as_root=(env DEBIAN_FRONTEND=noninteractive)
    for pair in "$@"; do
        command -v "${pair%:*}" >/dev/null || missing+=("${pair#*:}")
    done
    compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || missing+=(postgresql)
    python3 -c 'import ensurepip' 2>/dev/null || missing+=(python3-venv)
    [ ${#missing[@]} -gt 0 ] || return 0
    [ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# The argument is a file that lists packages.
install_from_conda_forge() {
    local installed="$tools/installed-${1//\//-}" action=install
    cmp -s "$1" "$installed" && return
    command -v micromamba >/dev/null || { echo "install micromamba, for $1" >&2; return 1; }
    [ -d "$tools/conda-meta" ] || action=create
    micromamba "$action" --quiet --yes --prefix "$tools" --channel conda-forge --file "$1"
    cp "$1" "$installed"
}

install_basics() {
    install_from_debian cc:build-essential git:git curl:curl openssl:openssl jq:jq nginx:nginx-light \
        pgbouncer:pgbouncer ip:iproute2 node:nodejs npm:npm
    [ -x "$venv/bin/pip" ] || python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check \
        -r tests/clients/requirements.txt -r tests/deploy/requirements.txt
}

build() {
    cargo test --locked --no-run
    target/debug/ai-memory fetch-models --tier autonomous
    AI_MEMORY_EMBED_MODEL=multilingual target/debug/ai-memory fetch-models
}

lint() {
    cargo fmt --version >/dev/null 2>&1 || rustup component add rustfmt
    cargo clippy --version >/dev/null 2>&1 || rustup component add clippy
    install_from_conda_forge .ci/linters.txt
    cargo fmt --all --check
    cargo clippy --locked --workspace --all-targets --all-features -- -D warnings
    cargo deny --locked check licenses bans sources
    actionlint
    shellcheck --external-sources .ci/run .ci/full .ci/*.sh loadtests/*.sh sdk/*.sh tests/*.sh tests/*/*.sh
    "$venv/bin/ruff" check --no-cache .
    "$venv/bin/ruff" format --no-cache --check .
    "$venv/bin/mypy" --strict --ignore-missing-imports --cache-dir=/dev/null loadtests
    tests/lint-scripts.sh
}

# The README's test command. Most tests wait for a daemon much of the time, so more run at once than there are cores.
tests() {
    RUST_TEST_THREADS=$(($(nproc) * 2)) cargo test "$@" 2>&1 | tee target/test.log
    local on_sqlite on_postgres
    on_sqlite=$(grep -c '::sqlite::.* ok$' target/test.log)
    on_postgres=$(grep -c '::postgres::.* ok$' target/test.log)
    echo "ran $on_sqlite tests on SQLite and $on_postgres on Postgres"
    [ "$on_sqlite" = "$on_postgres" ]
}

slow_tests() {
    tests -- --ignored
}

deploy() {
    install_from_debian promtool:prometheus rpmbuild:rpm cpio:cpio objdump:binutils systemd-analyze:systemd
    install_from_conda_forge .ci/linters.txt
    install_from_conda_forge tests/deploy/tools.txt
    "$venv/bin/pytest" --quiet -p no:cacheprovider tests/deploy
}

agents() {
    local installed="$PWD/target/agents"
    if ! cmp -s tests/agents/package.json "$installed/installed.json"; then
        rm -rf "$installed"
        install -D -m 644 tests/agents/package.json "$installed/package.json"
        npm install --prefix "$installed" --no-package-lock --no-audit --no-fund --loglevel error
        cp tests/agents/package.json "$installed/installed.json"
    fi
    tests/agents/run.sh
}

console() {
    install_from_debian chromium:chromium
    tests/console/run.sh
}

sdk() {
    tests/sdk/run.sh
    tests/sdk/adapters.sh
}

clients() {
    tests/clients/run.sh
}

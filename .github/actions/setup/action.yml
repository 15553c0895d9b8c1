name: Set up
description: Installs the toolchains, and restores the compiled dependencies and the models.

inputs:
  cache:
    description: The cache to restore. Clippy and the tests compile the dependencies differently, so each has one.
    required: true
  save:
    description: Whether to save the cache when the job ends
    default: "false"

runs:
  using: composite
  steps:
    - uses: actions/setup-python@v7
      with:
        python-version: "3.11"
    - uses: mamba-org/setup-micromamba@v3
      with:
        init-shell: none
    - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
      shell: bash
    - uses: Swatinem/rust-cache@v2
      with:
        shared-key: ${{ inputs.cache }}
        save-if: ${{ inputs.save }}
        cache-directories: ~/.cache/ai-memory-models
    # The cache action prunes whatever else lies in target/, so the models are kept outside it.
    - run: echo "AI_MEMORY_MODELS_DIR=$HOME/.cache/ai-memory-models" >>"$GITHUB_ENV"
      shell: bash

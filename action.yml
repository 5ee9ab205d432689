name: skillctl check
description: Restore a project's agent skills from their lock, and check them.
inputs:
  working-directory:
    description: The folder of the project.
    default: .
  allow-modified:
    description: Set to true to accept skills that have local edits.
    default: "false"
  recursive:
    description: Set to true to cover the stores below the project's own too, as in a monorepo.
    default: "false"
  signing:
    description: Set to true if the policy names signers, to install what verifies signatures.
    default: "false"
  token:
    description: >-
      The token for fetching skills from GitHub. The default reads public repositories and this
      one. For another private repository, give a token that can read its contents.
    default: ${{ github.token }}
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v7
      with:
        python-version: "3.12"
        update-environment: false
    - name: Install skillctl
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        EXTRAS: ${{ inputs.signing == 'true' && '[signing]' || '' }}
      run: |
        # In a container job, this Python finds its own library only by the variable.
        libraries="${PYTHON%/*}/../lib"
        export LD_LIBRARY_PATH="$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "$PYTHON" -m venv "$RUNNER_TEMP/skillctl"
        bin="$RUNNER_TEMP/skillctl/bin"
        [ -d "$bin" ] || bin="$RUNNER_TEMP/skillctl/Scripts"
        "$bin/python" -m pip install --quiet "$GITHUB_ACTION_PATH$EXTRAS"
        # Only skillctl goes on the PATH, so that later steps keep their own Python and libraries.
        mkdir -p "$RUNNER_TEMP/skillctl/path"
        if [ "$RUNNER_OS" = Linux ]; then
          printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q exec %q "$@"\n' \
            "$LD_LIBRARY_PATH" "$bin/skillctl" > "$RUNNER_TEMP/skillctl/path/skillctl"
          chmod +x "$RUNNER_TEMP/skillctl/path/skillctl"
        else
          cp "$bin"/skillctl* "$RUNNER_TEMP/skillctl/path"
        fi
        echo "$RUNNER_TEMP/skillctl/path" >> "$GITHUB_PATH"
        echo "SKILLCTL_CACHE_DIR=$RUNNER_TEMP/skillctl-cache" >> "$GITHUB_ENV"
    # A fork's pull request can read the cache, so it must not hold what only a secret opens.
    - uses: actions/cache@v6
      if: github.event.repository.private && inputs.token == github.token
      with:
        path: ${{ runner.temp }}/skillctl-cache
        # It holds what `check` found too, which changes with the skills and with skillctl.
        key: skillctl-${{ runner.os }}-${{ github.sha }}
        restore-keys: skillctl-${{ runner.os }}-
    - name: Sync
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        GH_TOKEN: ${{ inputs.token }}
        RECURSIVE: ${{ inputs.recursive }}
      run: |
        if [ "$RECURSIVE" = true ]; then
          skillctl sync --recursive
        # A project with only hand-written skills has no lock, and nothing to restore.
        elif [ -e "${SKILLS_DIR:-.skills}/skillctl.lock" ]; then
          skillctl sync
        fi
    - name: Check
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ALLOW_MODIFIED: ${{ inputs.allow-modified }}
        RECURSIVE: ${{ inputs.recursive }}
      run: |
        flags=(--format github)
        if [ "$ALLOW_MODIFIED" = true ]; then flags+=(--allow-modified); fi
        if [ "$RECURSIVE" = true ]; then flags+=(--recursive); fi
        skillctl check "${flags[@]}"

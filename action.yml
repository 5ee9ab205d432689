name: skillctl check
description: Restore a project's agent skills from their lock, and check them.
inputs:
  working-directory:
    description: The folder of the project.
    default: .
  allow-modified:
    description: Set to true to accept skills that have local edits.
    default: "false"
  token:
    description: A token that can read private skill repositories on GitHub.
    default: ${{ github.token }}
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.12"
        update-environment: false
    - name: Install skillctl
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/skillctl"
        bin="$RUNNER_TEMP/skillctl/bin"
        [ -d "$bin" ] || bin="$RUNNER_TEMP/skillctl/Scripts"
        "$bin/python" -m pip install --quiet "$GITHUB_ACTION_PATH"
        # Only skillctl goes on the PATH, so that later steps keep their own Python.
        mkdir -p "$RUNNER_TEMP/skillctl/path"
        cp "$bin"/skillctl* "$RUNNER_TEMP/skillctl/path"
        echo "$RUNNER_TEMP/skillctl/path" >> "$GITHUB_PATH"
        echo "SKILLCTL_CACHE_DIR=$RUNNER_TEMP/skillctl-cache" >> "$GITHUB_ENV"
    - uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/skillctl-cache
        key: skillctl-${{ runner.os }}-${{ hashFiles('**/skillctl.lock') }}
        restore-keys: skillctl-${{ runner.os }}-
    - name: Sync
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        GH_TOKEN: ${{ inputs.token }}
      run: |
        # A project with only hand-written skills has no lock, and nothing to restore.
        if [ -e "${SKILLS_DIR:-.skills}/skillctl.lock" ]; then skillctl sync; fi
    - name: Check
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ALLOW_MODIFIED: ${{ inputs.allow-modified }}
      run: |
        flags=(--format github)
        if [ "$ALLOW_MODIFIED" = true ]; then flags+=(--allow-modified); fi
        skillctl check "${flags[@]}"

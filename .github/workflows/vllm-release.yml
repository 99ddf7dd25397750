# Takes each new vLLM release into the tables of settings and messages, as a pull request that lists what changed.
# The repository's settings must allow GitHub Actions to create pull requests.
name: New vLLM release

on:
  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: vllm-release

jobs:
  table:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          # The script parses vLLM's source, so it needs a Python as new as that source's syntax.
          python-version: "3.x"
      - name: Regenerate the table
        id: table
        shell: bash
        run: |
          scripts/vllm_settings.py | tee "$RUNNER_TEMP/changes.md" "$GITHUB_STEP_SUMMARY"
          scripts/vllm_requirements.py
          release=$(awk '/^## vLLM / { release = $3 } END { print release }' "$RUNNER_TEMP/changes.md")
          echo "release=$release" >>"$GITHUB_OUTPUT"
      - name: Look for its pull request
        id: pulls
        if: steps.table.outputs.release != ''
        env:
          GH_TOKEN: ${{ github.token }}
          RELEASE: ${{ steps.table.outputs.release }}
        run: |
          exists=$(gh pr list --head "vllm-$RELEASE" --state all --json number --jq 'length > 0')
          echo "exists=$exists" >>"$GITHUB_OUTPUT"
      # This reads every module of every release, so it waits until there is a new one.
      - name: Regenerate the index of messages
        if: steps.pulls.outputs.exists == 'false'
        shell: bash
        run: scripts/vllm_messages.py | tee --append "$RUNNER_TEMP/changes.md" "$GITHUB_STEP_SUMMARY"
      # A pull request that a workflow opens starts no CI, so the tests run here.
      - name: Test the rules against it
        if: steps.pulls.outputs.exists == 'false'
        run: |
          rustup update stable
          if cargo test; then result=pass; else result=fail; fi
          run=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID
          echo "The tests $result with this table: $run" >>"$RUNNER_TEMP/changes.md"
      - name: Open a pull request
        if: steps.pulls.outputs.exists == 'false'
        env:
          GH_TOKEN: ${{ github.token }}
          RELEASE: ${{ steps.table.outputs.release }}
        run: |
          gh auth setup-git
          git switch --create "vllm-$RELEASE"
          git -c user.name='github-actions[bot]' -c user.email='41898282+github-actions[bot]@users.noreply.github.com' \
            commit --message "Take in vLLM $RELEASE" rules/tables
          git push --force origin "vllm-$RELEASE"
          gh pr create --head "vllm-$RELEASE" --title "Take in vLLM $RELEASE" --body-file "$RUNNER_TEMP/changes.md"

name: vdiag
description: Finds what failed first in a log of vLLM, NVIDIA NIM, Ray or PyTorch, and what to change
branding:
  icon: activity
  color: red

inputs:
  logs:
    description: Log files, folders or globs, one to a line, that together are one incident
  container:
    description: A Docker container to read, running or not
  pod:
    description: A Kubernetes pod to read
  selector:
    description: Read every pod with these labels, in place of `pod`
  namespace:
    description: The namespace of `pod` or `selector`
  run-id:
    description: >-
      A workflow run whose failed jobs to read. With no other source it is this run, or under
      `workflow_run` the run that ended
  jobs:
    description: Names or globs of the jobs to read, one to a line; by default, all that failed
  repository:
    description: The repository of the run
    default: ${{ github.repository }}
  token:
    description: "A token with `actions: read`, to read jobs' logs"
    default: ${{ github.token }}
  check:
    description: A launch, or a folder of them, to check before it is run, in place of a log
  vllm:
    description: For `check`, the vLLM release that will run it, whatever an image tag says
  gpu:
    description: For `check`, the GPU that it will run on
  launch:
    description: How it was started, as text or as `@FILE`. It is never executed
  rules:
    description: Folders of your own rules, one to a line
  fail-on:
    description: The least that fails this step (`failed`, `degraded`, `warning` or `never`)
    default: never
  binary:
    description: The path of a vdiag to use, in place of downloading or building one

outputs:
  outcome:
    description: "`failed`, `stalled`, `degraded`, `ok` or `unknown`"
    value: ${{ steps.diagnose.outputs.outcome }}
  rule:
    description: The id of the root cause's rule; empty if there is none
    value: ${{ steps.diagnose.outputs.rule }}
  kind:
    description: The kind of the root cause, such as `gpu-memory`; empty if there is none
    value: ${{ steps.diagnose.outputs.kind }}
  summary:
    description: The verdict in one line. It can hold log text, so pass it to a script through `env`
    value: ${{ steps.diagnose.outputs.summary }}
  report:
    description: The path of the JSON report
    value: ${{ steps.diagnose.outputs.report }}

runs:
  using: composite
  steps:
    - name: Find or download vdiag
      id: find
      shell: bash
      env:
        INPUT_BINARY: ${{ inputs.binary }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
      run: bash "$GITHUB_ACTION_PATH/action/find.sh"

    - name: Restore an earlier build
      id: cache
      if: steps.find.outputs.key != ''
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.find.outputs.binary }}
        key: ${{ steps.find.outputs.key }}

    - name: Build vdiag
      if: steps.find.outputs.key != '' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      env:
        VDIAG: ${{ steps.find.outputs.binary }}
      run: bash "$GITHUB_ACTION_PATH/action/build.sh"

    # actions/cache itself saves only when the job succeeds, and this action runs when it has failed.
    - name: Save the build
      if: steps.find.outputs.key != '' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.find.outputs.binary }}
        key: ${{ steps.find.outputs.key }}

    - name: Diagnose
      id: diagnose
      shell: bash
      env:
        VDIAG: ${{ steps.find.outputs.binary }}
        DEFAULT_RUN_ID: ${{ github.event.workflow_run.id || github.run_id }}
        INPUT_LOGS: ${{ inputs.logs }}
        INPUT_CONTAINER: ${{ inputs.container }}
        INPUT_POD: ${{ inputs.pod }}
        INPUT_SELECTOR: ${{ inputs.selector }}
        INPUT_NAMESPACE: ${{ inputs.namespace }}
        INPUT_RUN_ID: ${{ inputs.run-id }}
        INPUT_JOBS: ${{ inputs.jobs }}
        INPUT_REPOSITORY: ${{ inputs.repository }}
        INPUT_TOKEN: ${{ inputs.token }}
        INPUT_CHECK: ${{ inputs.check }}
        INPUT_VLLM: ${{ inputs.vllm }}
        INPUT_GPU: ${{ inputs.gpu }}
        INPUT_LAUNCH: ${{ inputs.launch }}
        INPUT_RULES: ${{ inputs.rules }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
      run: '"$VDIAG" action'

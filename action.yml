name: vdiag
description: Finds the root cause of a failure in vLLM, NVIDIA NIM, Ray or PyTorch logs, and the flags that fix it
branding:
  icon: activity
  color: red

inputs:
  logs:
    description: Log files, directories or globs, one per line, to diagnose as one incident
  container:
    description: Name or ID of a Docker container to diagnose, running or stopped
  pod:
    description: Name of a Kubernetes pod to diagnose
  selector:
    description: Label selector of the pods to diagnose, instead of `pod`
  namespace:
    description: Kubernetes namespace of `pod` or `selector`
  run-id:
    description: >-
      ID of a workflow run whose failed jobs to diagnose. If no other source is given, it defaults
      to this run, or on a `workflow_run` event to the run that ended
  jobs:
    description: Names or globs of the jobs to diagnose, one per line; by default, all failed jobs
  repository:
    description: Repository of the workflow run, as OWNER/NAME
    default: ${{ github.repository }}
  token:
    description: "A token with `actions: read`, to download job logs"
    default: ${{ github.token }}
  check:
    description: A launch script, manifest or directory to check for errors, instead of diagnosing a log
  vllm:
    description: For `check`, the vLLM version to check against; overrides an image tag
  gpu:
    description: For `check`, the GPU to check against, such as A100-80GB; by default, the one that the launch names
  gpu-memory:
    description: For `check`, one GPU's total memory in GiB, for a GPU that vdiag does not know
  model-config:
    description: For `check`, the model's config.json, or the folder that holds it
  launch:
    description: The launch command, script or manifest, as text or `@FILE`. It is never executed
  rules:
    description: Directories of custom rules, one per line
  fail-on:
    description: Minimum severity that fails this step (`failed`, `degraded`, `warning` or `never`)
    default: never
  binary:
    description: Path of a vdiag binary to use, instead of downloading or building one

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
    description: The diagnosis in one line. It can contain log text, so pass it to a script through `env`
    value: ${{ steps.diagnose.outputs.summary }}
  fit:
    description: For `check`, whether the model fits (`fits`, `tight` or `no`); empty if that could not be checked
    value: ${{ steps.diagnose.outputs.fit }}
  max-context:
    description: For `check`, the longest context that fits, in tokens; empty if none does or it is not known
    value: ${{ steps.diagnose.outputs.max-context }}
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
        INPUT_GPU_MEMORY: ${{ inputs.gpu-memory }}
        INPUT_MODEL_CONFIG: ${{ inputs.model-config }}
        INPUT_LAUNCH: ${{ inputs.launch }}
        INPUT_RULES: ${{ inputs.rules }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
      run: '"$VDIAG" action'

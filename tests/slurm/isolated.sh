#!/bin/bash
# The part of `run` that is inside its namespaces.
set -euo pipefail

work=$1 vdiag=$2

fail() {
    echo "FAILED: $*" >&2
    tail -n 20 "$work"/*.log >&2
    exit 1
}

start_cluster() {
    [[ $$ = 1 && -z $(ip -o address) ]] || fail "not isolated; start this through tests/slurm/run"
    ip link set lo up
    # With only 127.0.0.1, getaddrinfo's AI_ADDRCONFIG finds no address for Slurm to listen on.
    ip address add 127.0.0.2/8 dev lo
    hostname node-1
    cd "$work"
    echo '127.0.0.1 localhost node-1' >hosts
    mount --bind hosts /etc/hosts
    mkdir state spool 'my jobs'
    export SLURM_CONF=$work/slurm.conf HOME=$work
    echo 'CgroupPlugin=cgroup/v1' >cgroup.conf
    cat >slurm.conf <<EOF
ClusterName=test
SlurmctldHost=node-1(127.0.0.1)
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
DefMemPerNode=100
KillWait=2
NodeName=node-1 NodeAddr=127.0.0.1 CPUs=16 RealMemory=8000
PartitionName=all Nodes=node-1 Default=YES MaxTime=INFINITE State=UP
EOF
    mungekey --create --keyfile munge.key
    munged --force --key-file "$work/munge.key" --socket "$work/munge.socket" --pid-file "$work/munge.pid" \
        --log-file "$work/munge.log" --seed-file "$work/munge.seed"
    slurmctld -D >slurmctld.log 2>&1 &
    slurmd -D >slurmd.log 2>&1 &
    cd 'my jobs'
    for _ in {1..60}; do
        [[ $(sinfo --noheader --format %t 2>/dev/null) != idle ]] || return 0
        sleep 1
    done
    fail "the node did not come up"
}

submit() {
    sbatch --parsable "$@"
}

await() {
    local job=$1 state=$2
    for _ in {1..200}; do
        [[ $(squeue --noheader --states all --jobs "$job" --format %T | sort -u) != "$state" ]] || return 0
        sleep 1
    done
    fail "job $job did not reach $state: $(scontrol show job "$job")"
}

# expect JOB FILTER: the JSON report of the job must satisfy the jq filter.
expect() {
    local report
    report=$(cd / && "$vdiag" slurm "$1" --format json) || true
    jq --exit-status "$2" <<<"$report" >/dev/null || fail "job $1: expected $2, got $report"
    echo "ok: job $1: $(jq --raw-output '"\(.outcome): \(.summary)"' <<<"$report")"
}

start_cluster

cat >train.sbatch <<'EOF'
#!/bin/bash
#SBATCH --time=1
#SBATCH --output=%x-%N-%4j.out
for step in {1..600}; do echo "step $step loss 2.5"; sleep 1; done
EOF
cat >serve.sbatch <<'EOF'
#!/bin/bash
#SBATCH --output=serve-%j.out
#SBATCH --error=serve-%j.err
vllm serve acme/chat-8b --port 8000
EOF
mkdir bin
cat >bin/vllm <<'EOF'
#!/bin/bash
echo 'INFO 01-02 03:04:05 [api_server.py:1] vLLM API server version 0.36.0'
printf '%s\n' 'Traceback (most recent call last):' '  File "/opt/vllm/api_server.py", line 9, in run' \
    'OSError: [Errno 98] Address already in use' >&2
exit 1
EOF
chmod +x bin/vllm
PATH=$PWD/bin:$PATH

timed_out=$(submit train.sbatch)
sed 's/--time=1/--time=08:00:00/' train.sbatch >long.sbatch
overridden=$(submit --time 1 long.sbatch)
crashed=$(submit serve.sbatch)
finished=$(submit --wrap 'echo done')
silent=$(submit --wrap 'exit 3')
cancelled=$(submit --wrap 'sleep 300')
held=$(submit --hold --wrap true)
# shellcheck disable=SC2016 # The job expands it.
array=$(submit --array 1-3 --wrap '[ "$SLURM_ARRAY_TASK_ID" != 2 ] || vllm')

await "$crashed" FAILED
expect "$crashed" '.diagnoses[0] | .rule == "platform/port-in-use" and (.evidence[0].source | endswith(".err"))
    and (.fixes[0].launch.text | contains("vllm serve acme/chat-8b --port 8001"))'
await "$finished" COMPLETED
expect "$finished" '.outcome == "ok"'
await "$silent" FAILED
expect "$silent" '.outcome == "failed" and (.summary | contains("status 3"))'
await "$cancelled" RUNNING
expect "$cancelled" '.outcome == "ok"'
scancel "$cancelled"
await "$cancelled" CANCELLED
expect "$cancelled" '.outcome == "ok"'
await "${array}_2" FAILED
expect "$array" '.diagnoses[0].rule == "platform/port-in-use"'
[[ $("$vdiag" slurm "$held" 2>&1) == *'has not started'*JobHeldUser* ]] || fail "a held job's reason is not given"
[[ $("$vdiag" slurm 99999 2>&1) == *'does not know job 99999'* ]] || fail "an unknown job is not named"

await "$timed_out" TIMEOUT
expect "$timed_out" '.diagnoses[0] | .rule == "platform/time-limit" and (.evidence[0].source | endswith(".out"))
    and .fixes[0].changes[0].to == "1:00:00"'
await "$overridden" TIMEOUT
expect "$overridden" '.diagnoses[0].fixes[0] | (.changes | length == 0) and (.summary | contains("only 1 min"))'
rm ./train.sbatch-*.out
expect "$timed_out" '.diagnoses[0].rule == "platform/time-limit" and (.notes | any(contains("not read")))'

# shellcheck shell=bash
# Running the parts of a long script side by side, and timing them. Sourced by tests/run and .ci/run.

job_logs=$(mktemp -d)
job_pids=()

# timed NAME COMMAND...: runs the command between a heading and a line that says how long it took.
timed() {
  local name=$1 began=$SECONDS
  shift
  echo "==== $name"
  "$@"
  echo "==== $name took $((SECONDS - began)) s"
}

# start_job COMMAND...: runs the command in the background. Its output is kept for finish_jobs.
start_job() {
  "$@" >"$job_logs/${#job_pids[@]}" 2>&1 </dev/null &
  job_pids+=("$!")
}

# Waits for every job and prints its output. It fails if one of them has failed.
finish_jobs() {
  local index status=0
  for index in "${!job_pids[@]}"; do
    wait "${job_pids[index]}" || status=$?
    cat "$job_logs/$index"
  done
  job_pids=()
  return "$status"
}

# For a trap on EXIT. A job that is still running cleans up after itself only if it is left to finish.
# Only a failure leaves jobs behind. One that passes prints nothing, so that the output ends with what has failed.
leave_jobs() {
  local index
  for index in "${!job_pids[@]}"; do
    wait "${job_pids[index]}" || cat "$job_logs/$index"
  done
  rm -rf "$job_logs"
}

# shellcheck shell=bash
# Sourced by the *-cases scripts. Each of their functions called case_NAME is one test:
#
#   SCRIPT BUILD_DIRECTORY NAME
set -euo pipefail

build=$(realpath "$1")
tests=$(dirname "$(realpath "$0")")
# shellcheck disable=SC2034
peers=${XDG_CACHE_HOME:-$HOME/.cache}/onward/peers probe=$build/tests/bin/bootstrap_probe
PATH=$build/bin:$PATH
# The tests may themselves be running in a batch job, whose hosts they must leave alone.
[ -n "${ON_CLUSTER:-}" ] ||
  unset "${!SLURM_@}" "${!OMPI_@}" "${!PRTE_@}" "${!HYDRA_@}" "${!I_MPI_@}" "${!MPIEXEC_@}" \
    "${!LSB_@}" PBS_NODEFILE PE_HOSTFILE COBALT_NODEFILE LOADL_HOSTFILE

# numbers_programs LAUNCHER...: MPI_APPNUM must follow the parts of its command line.
numbers_programs() {
  local appnum=$build/tests/bin/launcher_appnum
  expect 0 "$@" -n 2 "$appnum" : -n 1 "$appnum"
  has_lines out 'rank 0 runs program 0' 'rank 1 runs program 0' 'rank 2 runs program 1'
}

fail() {
  echo "FAILED: $*" >&2
  tail -c 3000 out err >&2 || true
  exit 1
}

need() {
  [ -e "$1" ] && return
  echo "skipped, because $1 is missing" >&2
  exit 77
}

# expect STATUS COMMAND...: runs it with its output in the files out and err. STATUS is a pattern.
expect() {
  local wanted=$1 status=0
  shift
  echo "+ $*" # So that a time-out shows where it happened.
  "$@" >out 2>err || status=$?
  [[ $status =~ ^($wanted)$ ]] || fail "status $status, not $wanted, from: $*"
}

# holds FILE PATTERN
holds() { grep -qE -- "$2" "$1" || fail "$1 lacks: $2"; }
lacks() { ! grep -qE -- "$2" "$1" || fail "$1 holds: $2"; }

# has_lines FILE LINE...: exactly these, in any order.
has_lines() {
  local file=$1
  shift
  [ "$(sort "$file")" = "$(printf '%s\n' "$@" | sort)" ] || fail "$file is not: $*"
}

eventually() {
  local tries
  for ((tries = 0; tries < 3000; ++tries)); do
    if "$@"; then return; fi
    sleep 0.02
  done
  fail "it never came true that: $*"
}

line_count_is() { [ -e "$1" ] && [ "$(wc -l <"$1")" -eq "$2" ]; }

# Whether no process listed in the file pids still runs.
all_gone() {
  local pid
  while read -r pid; do
    if grep -qs '^State:.[^Z]' "/proc/$pid/status"; then return 1; fi
  done <pids
}

# Starts a command in the background, with SIGINT working as in the foreground, and sets $job.
start() {
  echo "+ $* &"
  env --default-signal=INT,QUIT "$@" >out 2>err &
  job=$!
}

finishes_with() {
  local status=0
  wait "$job" || status=$?
  [[ $status =~ ^($1)$ ]] || fail "status $status, not $1"
}

# Runs the case again, under `cluster` with these arguments.
enter_cluster() {
  [ -z "${ON_CLUSTER:-}" ] || return 0
  local status=0
  ON_CLUSTER=1 "$tests/cluster" "$@" "$tests/${0##*/}" "$build" "$name" || status=$?
  exit "$status"
}

# on_cluster HOSTS [WRAPPER]: the rest of the case runs on node1 of a pretend cluster.
on_cluster() { enter_cluster "$1" ${2:+"$tests/$2"}; }

# on_loopback HOSTS: the same with no network but loopback, for a case that runs another MPI.
on_loopback() {
  enter_cluster --loopback "$1"
  [ "$(ip -o link | cut -d ' ' -f 2)" = lo: ] || fail "there is more than loopback"
}

run_case() {
  name=$2
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  cd "$scratch"
  "case_$name" </dev/null
}

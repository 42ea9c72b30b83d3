# shellcheck shell=bash
# What the scripts here share. They are given the build tree in BUILD.
set -eu

bin=$BUILD/bin
scenarios=$BUILD/tests/bin/diagnosis_scenarios
launcher=("$bin/mpiexec")
export ONWARD_PATIENCE_MS=40

# Starts the script again in a network namespace, where it sees no job but its own.
isolate() {
  [ -z "${ISOLATED:-}" ] || return 0
  local unshare=(unshare --net)
  [ "$(id -u)" -eq 0 ] || unshare+=(--map-root-user)
  if ! "${unshare[@]}" true 2>/dev/null; then
    echo "skipped, because this user may not make a network namespace"
    exit 77
  fi
  ISOLATED=1 PATH=$PATH:/usr/sbin:/sbin exec "${unshare[@]}" \
    sh -c 'ip link set lo up && exec "$@"' sh "$0" "$@"
}

begin() {
  scratch=$(mktemp -d)
  output=$scratch/output
  job=
  export RELEASE_FILE=$scratch/release
  trap '[ -z "$job" ] || kill "$job"; rm -rf "$scratch"' EXIT
}

fail() {
  echo "FAILED: $*"
  cat "$output"
  exit 1
}

# Reports are wrapped, so line breaks and indentation do not count.
says() { tr -s ' \n' '  ' <"$output" | grep -aqF -- "$1"; }
expect() { for phrase; do says "$phrase" || fail "expected: $phrase"; done; }

eventually() {
  local deadline=$((SECONDS + 50))
  while [ $SECONDS -lt $deadline ]; do
    "$@" && return 0
    sleep 0.05
  done
  fail "never came true: $*"
}

# start RANKS SCENARIO
start() {
  echo "$2 on $1 ranks"
  rm -f "$RELEASE_FILE"
  : >"$output"
  timeout 100 "${launcher[@]}" -n "$1" "$scenarios" "$2" >>"$output" 2>&1 </dev/null &
  job=$!
}

# Sets `status`.
finish() {
  status=0
  wait "$job" || status=$?
  job=
}

succeeds() {
  finish
  [ "$status" -eq 0 ] || fail "exit status $status"
}

# deadlocks RANKS SCENARIO PHRASE...
deadlocks() {
  start "$1" "$2"
  shift 2
  finish
  [ "$status" -eq 35 ] || fail "exit status $status"
  [ "$(grep -c 'onward: deadlock' "$output")" -eq 1 ] || fail "expected exactly one report"
  expect "$@"
}

# The FILE:LINE in `source` that has this word in brackets.
mark() {
  # shellcheck disable=SC2154 # The script sets it.
  echo "${source##*/}:$(grep -nF "[$1]" "$source" | cut -d: -f1)"
}

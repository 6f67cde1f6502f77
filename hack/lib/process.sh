# shellcheck shell=bash
# Background processes, each with NAME.pid and NAME.log in $dir.
: "${dir:?}"

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# spawn NAME COMMAND...: some argument must contain $dir, by which running knows the process.
spawn() {
  set -m # A group of its own, so that the terminal's signals pass it by.
  "${@:2}" >>"$dir/$1.log" 2>&1 </dev/null &
  set +m
  echo $! >"$dir/$1.pid"
  disown
}

# running NAME: false too if the pid has since gone to another program.
running() {
  [[ -f $dir/$1.pid && $(ps -ww -o args= -p "$(<"$dir/$1.pid")") == *"$dir"* ]]
}

# stop NAME...
stop() {
  local name
  for name; do
    while running "$name"; do
      kill -9 "$(<"$dir/$name.pid")" 2>/dev/null || true
      sleep 0.05
    done
    rm -f "$dir/$name.pid"
  done
}

# await NAME COMMAND...: retries COMMAND while process NAME lives, for two minutes at most.
await() {
  local deadline=$((SECONDS + 120)) output
  until output=$("${@:2}" 2>&1); do
    sleep 0.2
    if ! running "$1" || ((SECONDS > deadline)); then
      tail -n 30 "$dir/$1.log" >&2
      die "$1 did not come up: $output"
    fi
  done
}

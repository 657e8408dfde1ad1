#!/usr/bin/env bash
# Pipes a race into marathon.ipl a quarter at a time, and drains a worker on the way.
# shellcheck source-path=SCRIPTDIR source=../common.sh
. "$(dirname "$0")/../common.sh"

runners=120
if [[ $SIZE == full ]]; then runners=5000; fi
python3 "$HERE/generate.py" "$runners" >race.jsonl
split --number l/4 --numeric-suffixes=1 --suffix-length 1 race.jsonl quarter-

# The workers share the flags that say where the fleet is. No worker can join `local`.
fleet=() flags=()
while (($#)); do
  case $1 in
    -t | --transport) if [[ $2 != local ]]; then fleet+=("$1" "$2"); fi && shift ;;
    --transport=local) ;;
    --transport=*) fleet+=("$1") ;;
    *) flags+=("$1") ;;
  esac
  shift
done
if ((${#fleet[@]} == 0)); then
  port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
  fleet=(--transport "zmq://127.0.0.1:$port")
fi
export GIPSY_FLEET=marathon-$$

step "starting two workers with the tag \`timing\` and one without, in an empty folder"
trap 'jobs -p | xargs -r kill; wait' EXIT
mkdir workers
worker() { cd workers && exec gipsy worker --quiet --jobs 1 "${fleet[@]}" "$@"; }
worker --tag timing &
drained=$!
worker --tag timing &
staying=$!
worker &

exec 3> >(exec gipsy run "$HERE/marathon.ipl" --input pass=jsonl:- --require timing --format csv \
  --set "database=$PWD/contenders.db" --stats stats.json "${fleet[@]}" "${flags[@]}" >feeds.csv)
run=$!

for quarter in 1 2 3 4; do
  step "quarter $quarter"
  cat "quarter-$quarter" >&3
  if ((quarter == 2)); then
    kill -TERM "$drained"
    wait "$drained"
    echo "drained worker $drained"
  fi
  # The pipe is still open, so the feeds can only match if they are live.
  cat quarter-[1-"$quarter"] | python3 "$HERE/check.py" feeds >expected.csv
  SECONDS=0
  until cmp -s expected.csv feeds.csv; do
    if ((SECONDS > 60)) || ! kill -0 "$run"; then
      diff expected.csv feeds.csv | head
      exit 1
    fi
    sleep 0.1
  done
  echo "$(($(wc -l <feeds.csv) - 1)) rows so far, in $(($(ps -o rss= -p "$run") / 1024)) MiB"
done
exec 3>&-
wait "$run"

step "checking the calls"
cmp expected.csv feeds.csv
python3 "$HERE/check.py" calls "$drained" "$staying" <race.jsonl
echo "ok: every feed was right and live, and each shared stage ran once on a tagged worker"

#!/usr/bin/env bash
# Runs the broker over requests that overlap more and more, and checks every delivery and count.
# shellcheck source=examples/common.sh
. "$(dirname "$0")/../common.sh"

if [[ $SIZE == full ]]; then
  size=(--stocks 50 --messages 4)
  overlaps=(0 25 50 75 100)
else
  size=(--stocks 5 --messages 2 --subscribers 30)
  overlaps=(0 50 100)
fi

# broker FOLDER [FLAGS]
broker() {
  gipsy run "$HERE/broker.ipl" --over m --over s --format jsonl --stats "$1/stats.json" \
    --input "message.m=$1/messages" --input "subscriber.s=$1/requests" --input "static.f=$1/static" \
    "${@:2}" >"$1/deliveries.jsonl"
}

step "work that a plain evaluation does, and that gipsy ran"
printf '%12s %25s %25s\n' "" "operations" "static paths"
printf '%12s %10s %7s %6s %10s %7s %6s %8s\n' "" plain run saved plain run saved seconds
for overlap in "${overlaps[@]}"; do
  python "$HERE/generate.py" "overlap-$overlap" "${size[@]}" --overlap "$overlap"
  broker "overlap-$overlap" "$@"
  python "$HERE/check.py" "overlap-$overlap"
done

python "$HERE/generate.py" samples --stocks 8 --messages 1 --subscribers 0
cp "$HERE"/samples/*.xq samples/requests
broker samples "$@"
python "$HERE/check.py" samples

step "a bad request is refused with its line, and the other subscribers are served"
cp -R samples mistakes
cp "$HERE"/mistakes/*.xq mistakes/requests
status=0
broker mistakes "$@" 2>mistakes/errors.txt || status=$?
[[ $status == 1 ]]
for request in "$HERE"/mistakes/*.xq; do
  # Its first line is a comment with the message that it should get.
  grep -m 1 -oF "$(basename "$request"), $(sed -n '1s/^(: \(.*\) :)$/\1/p' "$request")" mistakes/errors.txt
done
diff <(cut -d, -f3- samples/deliveries.jsonl) <(cut -d, -f3- mistakes/deliveries.jsonl)

echo "ok: every delivery is right, and each distinct operation and static path ran once"

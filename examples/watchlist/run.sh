#!/usr/bin/env bash
# Screens transactions against a watch list, times a threaded program beside it, and checks both.
# shellcheck source-path=SCRIPTDIR source=../common.sh
. "$(dirname "$0")/../common.sh"

transactions=9000 names=100
if [[ $SIZE == full ]]; then transactions=500000 names=1000; fi

step "generating $transactions transactions and $names names"
python3 "$HERE/generate.py" "$transactions" "$names"

step "running watchlist.ipl"
start=$(date +%s%N)
gipsy run "$HERE/watchlist.ipl" --input transaction.t=transactions.csv \
  --input address.a=addresses.csv --over hit=0.. --format csv \
  --stats stats.json --trace trace.json "$@" >hits.csv
lucid=$(($(date +%s%N) - start))
head -n 4 hits.csv

step "running threaded.py"
start=$(date +%s%N)
python3 "$HERE/threaded.py" >threaded.csv
threaded=$(($(date +%s%N) - start))
awk -v a="$lucid" -v b="$threaded" \
  'BEGIN { printf "gipsy %.2f s, threads %.2f s, ratio %.2f\n", a / 1e9, b / 1e9, a / b }'

step "checking"
python3 "$HERE/check.py" hits.csv threaded.csv

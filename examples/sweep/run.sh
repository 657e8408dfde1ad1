#!/usr/bin/env bash
# Kills a sweep part-way, resumes it, widens it, and plots and checks the results.
# shellcheck source-path=SCRIPTDIR source=../common.sh
. "$(dirname "$0")/../common.sh"

samples=150
if [[ $SIZE == full ]]; then samples=1500; fi
python3 "$HERE/generate.py" "$samples" >samples.csv

# Each fit waits for a byte from this pipe, so that the kill always comes at the same point.
mkfifo tickets
exec 3<>tickets
sweep=(env "PYTHONPATH=$HERE/stall" gipsy run "$HERE/sweep.ipl" --store cache --format csv "$@")
narrow=(--over "gamma=0.01,0.03,0.1" --over "penalty=0.01,0.1,1")
gammas=0.01,0.03,0.1,0.3,1,3 penalties=0.0001,0.001,0.01,0.1,1
fits=17

step "starting 3 x 3 settings, and killing the run after $fits of its fits"
head -c "$fits" /dev/zero >&3
python3 "$HERE/interrupt.py" "$fits" cache "${sweep[@]}" "${narrow[@]}"
gipsy cache info cache

step "resuming with the same command"
head -c 1000 /dev/zero >&3
"${sweep[@]}" "${narrow[@]}" --stats resumed.json | tee resumed.csv

step "widening to 6 x 5 settings, for results.csv and results.png"
"${sweep[@]}" --over "gamma=$gammas" --over "penalty=$penalties" --stats widened.json >results.csv
python3 "$HERE/plot.py" results.csv results.png

step "checking"
python3 "$HERE/check.py" "$fits" "$gammas" "$penalties"

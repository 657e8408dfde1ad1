#!/usr/bin/env bash
# Turns a folder of orders into invoices, mends the failures, and compares fused with unfused.
# shellcheck source=examples/common.sh
. "$(dirname "$0")/../common.sh"

flags=("$@")

# pipeline NAME INPUTS [FLAGS] makes NAME/out, NAME/errors and the statistics NAME.json.
pipeline() {
  gipsy run "$HERE/pipeline.ipl" --input "doc.d=$2" --over d --format jsonl \
    --set "stylesheet=$HERE/invoice.xsl" --stats "$1.json" "${@:3}" "${flags[@]}" |
    python3 "$HERE/deliver.py" "$2" "$1"
}

step "writing the orders"
if [[ $SIZE == full ]]; then
  python3 "$HERE/generate.py" 1000 20000
else
  python3 "$HERE/generate.py" 14 450
fi

step "first run: some documents fail, and the rest go on"
pipeline first inbox --store store

step "second run, with those documents mended"
pipeline second mended --store store
python3 "$HERE/check.py" rerun inbox second.json

step "unfused, fused for each part, and fused for each document"
pipeline unfused inbox >/dev/null
pipeline fused-parts inbox --distribute piece >/dev/null
pipeline fused-documents inbox --distribute outcome >/dev/null
python3 "$HERE/compare.py" unfused fused-parts fused-documents

step "checking every file"
python3 "$HERE/check.py" results inbox first unfused fused-parts fused-documents
python3 "$HERE/check.py" results mended second
echo "ok: every invoice and error is as expected, and the second run did only what had failed"

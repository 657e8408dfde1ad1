# shellcheck shell=bash
# What the applications' run.sh scripts share. Each is called as
#
#   [WORK=FOLDER] run.sh [--full] [FLAGS FOR gipsy run]
#
# After this file is sourced, the current folder is an empty one for data and results, $HERE is
# the application's folder, $SIZE is "small" or "full", and "$@" holds the flags.
set -euo pipefail

HERE=$(cd "$(dirname "$0")" && pwd)
SIZE=small
if [[ ${1:-} == --full ]]; then
  # shellcheck disable=SC2034
  SIZE=full
  shift
fi

step() { printf '\n== %s\n' "$*"; }

if ! command -v gipsy >/dev/null; then
  echo "run.sh: gipsy is not on the PATH; in the repository, run: cargo install --locked --path ." >&2
  exit 2
fi

if [[ -f $HERE/requirements.txt ]]; then
  if ! cmp -s "$HERE/requirements.txt" "$HERE/.venv/requirements.txt"; then
    step "installing $(xargs <"$HERE/requirements.txt") in $HERE/.venv"
    python3 -m venv --clear "$HERE/.venv"
    "$HERE/.venv/bin/pip" install --quiet --disable-pip-version-check -r "$HERE/requirements.txt"
    cp "$HERE/requirements.txt" "$HERE/.venv/"
  fi
  PATH=$HERE/.venv/bin:$PATH
fi

mkdir -p "${WORK:=$HERE/work}"
WORK=$(cd "$WORK" && mktemp -d "$PWD/$SIZE-XXXX")
cd "$WORK"
step "data and results go to $WORK"

# The shell host: it sources a program's segments once, and calls each function in a subshell.
# It follows docs/host-protocol.md. $1 is a folder for its scratch files.
#
# The user's functions may have any name, hence the prefixes and `builtin`. A variable cannot hold
# a NUL, so bytes go through files, and numbers are written as escapes for printf.

readonly gipsy_scratch=$1 gipsy_version=3
set --
builtin source "$gipsy_scratch/gipsy_pipes.sh"

# Reads a little-endian number of $1 bytes into gipsy_number, and exits at the end of the socket.
gipsy_read_number() {
  builtin local LC_ALL=C byte place
  gipsy_number=0
  for ((place = 0; place < $1; place++)); do
    IFS= builtin read -r -d '' -n 1 -u 4 byte || builtin exit 0
    builtin printf -v byte %d "'$byte"
    ((gipsy_number |= (byte & 255) << 8 * place))
  done
}

# Reads a tag, and the length or count that follows it.
gipsy_read_head() {
  builtin read -r -N 1 -u 4 gipsy_tag
  gipsy_read_number 4
}

gipsy_read_text() {
  builtin local LC_ALL=C
  gipsy_text=
  ((gipsy_number == 0)) || builtin read -r -N "$gipsy_number" -u 4 gipsy_text
}

# Sets the variable $1 to the escapes for $2 as $3 bytes.
gipsy_escape() {
  builtin local place bytes
  bytes=()
  for ((place = 0; place < $3; place++)); do bytes+=("$(($2 >> 8 * place & 255))"); done
  builtin printf -v "$1" '\\x%02x' "${bytes[@]}"
}

# Starts a reply of kind $1 that took $2 microseconds, and whose values take $3 bytes.
gipsy_reply_head() {
  builtin local length time
  gipsy_escape length $((9 + $3)) 4
  gipsy_escape time $(($2 * 1000)) 8
  builtin printf "$length$1$time" >&4
}

gipsy_bytes_head() {
  builtin local length
  gipsy_escape length "$1" 4
  builtin printf "b$length" >&4
}

# Sends a reply of kind $1 that took $2 microseconds, with the other arguments as its messages.
gipsy_reply() {
  builtin local LC_ALL=C size=0 message
  for message in "${@:3}"; do ((size += 5 + ${#message})); done
  gipsy_reply_head "$1" "$2" "$size"
  for message in "${@:3}"; do
    gipsy_bytes_head "${#message}"
    builtin printf %s "$message" >&4
  done
}

gipsy_read_load() {
  builtin local left
  gipsy_read_number 4
  gipsy_read_head
  builtin read -r -N 1 -u 4 gipsy_tag
  gipsy_read_number 8
  if ((gipsy_number != gipsy_version)); then
    echo "this host speaks version $gipsy_version of the protocol, not $gipsy_number" >&2
    exit 1
  fi
  gipsy_read_head
  gipsy_mark=
  for ((left = gipsy_number; left > 0; left--)); do
    gipsy_read_number 1
    gipsy_escape gipsy_text "$gipsy_number" 1
    gipsy_mark+=$gipsy_text
  done
  gipsy_read_head; gipsy_read_text; gipsy_source=$gipsy_text
  gipsy_read_head; gipsy_read_text; gipsy_file_name=$gipsy_text
}

# Reads one call into gipsy_seed, gipsy_arguments and gipsy_input, and takes its size from gipsy_left.
gipsy_read_call() {
  builtin local count
  gipsy_read_number 4
  ((gipsy_left -= 4 + gipsy_number))
  gipsy_read_number 8
  # The high half of a product with an odd number depends on every bit of the other factor.
  gipsy_seed=$(((gipsy_number ^ gipsy_base_seed) * 0x5851f42d4c957f2d))
  gipsy_seed=$(((gipsy_seed ^ gipsy_seed >> 32) * 0x5851f42d4c957f2d >> 32 & 0x7fffffff))
  gipsy_read_head
  gipsy_arguments=() gipsy_input=/dev/null
  for ((count = gipsy_number; count > 0; count--)); do
    gipsy_read_head
    if [[ $gipsy_tag == b ]]; then
      gipsy_input=$gipsy_scratch/input
      builtin command -p head -c "$gipsy_number" <&4 >|"$gipsy_input"
    else
      gipsy_read_text
      gipsy_arguments+=("$gipsy_text")
    fi
  done
}

gipsy_call() {
  gipsy_began=${EPOCHREALTIME//[!0-9]/}
  # Through a pipe, the result waits for whatever the function left writing in the background.
  (
    RANDOM=$gipsy_seed
    builtin eval "$gipsy_pipe_checks"
    builtin eval "$gipsy_options"
    "$gipsy_name" "${gipsy_arguments[@]}"
  ) <"$gipsy_input" 3<&- 4>&- |
    builtin command -p head -c $(((256 << 20) + 2)) >|"$gipsy_scratch/output"
  builtin local status="${PIPESTATUS[0]}" size failure=
  builtin local took="$((${EPOCHREALTIME//[!0-9]/} - gipsy_began))"
  size=$(builtin command -p wc -c <"$gipsy_scratch/output")
  if [[ -s $gipsy_failed_pipe ]]; then
    IFS= builtin read -r failure <"$gipsy_failed_pipe"
    builtin printf '' >|"$gipsy_failed_pipe"
  fi
  ((status == 0)) || failure="exited with status $status"
  builtin printf "$gipsy_mark" >&2
  # Too much output is answered as it is, for the worker to refuse.
  if [[ -n $failure ]] && ((size <= (256 << 20) + 1)); then
    gipsy_reply E "$took" "$gipsy_name $failure" ""
    builtin return
  fi
  gipsy_reply_head V "$took" $((5 + size))
  gipsy_bytes_head "$size"
  ((size == 0)) || builtin command -p cat "$gipsy_scratch/output" >&4
}

gipsy_serve_batch() {
  gipsy_read_number 4
  gipsy_left=$gipsy_number
  gipsy_read_head; gipsy_read_text; gipsy_name=$gipsy_text
  ((gipsy_left -= 5 + gipsy_number))
  gipsy_read_head; gipsy_read_text
  ((gipsy_left -= 5 + gipsy_number))
  while ((1)); do
    gipsy_read_call
    if [[ -z $gipsy_failure ]] && builtin declare -F -- "$gipsy_name" >/dev/null; then
      gipsy_call
    else
      builtin printf "$gipsy_mark" >&2
      gipsy_reply U 0 "${gipsy_failure:-$gipsy_file_name defines no shell function $gipsy_name}"
    fi
    ((gipsy_left > 0)) || builtin return
    if ! builtin read -r -d '' -u 3 gipsy_text 2>/dev/null; then
      builtin command -p head -c "$gipsy_left" <&4 >/dev/null
      gipsy_reply S 0
      builtin return
    fi
  done
}

gipsy_read_load
gipsy_failure=$("$BASH" -O extglob -n "$gipsy_source" 2>&1) && gipsy_failure=
if [[ -z $gipsy_failure ]]; then source "$gipsy_source" 3<&- 4>&-; fi
# Options such as `set -e` are for the user's functions, and not for this loop.
gipsy_options="builtin set -o ${SHELLOPTS//:/ -o }"
builtin set +euxvf +o pipefail
gipsy_base_seed=$((RANDOM << 45 | RANDOM << 30 | RANDOM << 15 | RANDOM))
gipsy_prepare_pipe_checks
gipsy_reply L 0
while ((1)); do gipsy_serve_batch; done

# Notices the pipes that fail in a call, by the rules of docs/shell.md. A writer is any command of a
# pipe but the last.
#
# Bash's pipefail would also fail `yes | head`, and take the wrong branch of an `if` for it. So a
# pipe keeps its usual status, and traps read PIPESTATUS before each command and at each exit.

# The first line of this file describes the call's first failed pipe. Any subshell can write to it.
readonly gipsy_failed_pipe=$gipsy_scratch/failed-pipe
# The programs whose status 1 is no failure, but means "no match" or "they differ".
readonly gipsy_searches='grep|egrep|fgrep|zgrep|rg|pgrep|diff|cmp'

# Sets gipsy_pipe_checks to the commands that start the checks in a call's subshell.
gipsy_prepare_pipe_checks() {
  builtin local IFS=$' \n' text name check hide= untrace=
  gipsy_pipe_checks=
  builtin mapfile -O 1 gipsy_lines <"$gipsy_source"
  text=${gipsy_lines[*]}
  [[ $text =~ [^|]\|[^|] && $gipsy_options != *pipefail* ]] || builtin return 0
  # Keeping `set -x` quiet takes time, so it is done only where the segment may need it.
  if [[ $text =~ set\ [^\;]*-[a-z]*x|xtrace ]]; then
    hide='2>&-' untrace='{ builtin local - || :; builtin set +x; } 2>&-;'
  fi
  # Each program gets a function that stands in for it, unless the segment asks for its path.
  for name in $(gipsy_first_words); do
    if builtin type -P -- "$name" >/dev/null && [[ $text != *"command -v $name"* ]] &&
      [[ $(builtin type -t -- "$name") == file && ! -o posix ]]; then
      gipsy_pipe_checks+="function $name { $untrace gipsy_run $name \"\$@\"; }; "
    fi
  done
  # Ending with "$_" keeps that variable.
  check='gipsy_check_pipe "${PIPESTATUS[@]}" "$_"'
  gipsy_on_end="{ $check; } 2>&-"
  gipsy_on_command='{ case $BASHPID${PIPESTATUS[1]+:}$gipsy_accepted_statuses in $gipsy_process);;'
  gipsy_on_command+="*)$check;;esac;"
  gipsy_on_command+='builtin printf -v gipsy_command %s%.0s "$LINENO $BASH_COMMAND" "$_";} '$hide
  gipsy_process= gipsy_command= gipsy_accepted_statuses=
  # An ERR trap of the user's reaches their functions only with `set -E`, and then it stays.
  if [[ $gipsy_options != *errtrace* || -z $(builtin trap -p ERR) ]]; then
    gipsy_pipe_checks+='builtin trap "{ gipsy_is_untested=1 ${gipsy_on_end:2}" ERR; builtin set -E; '
  fi
  gipsy_pipe_checks+='builtin set -T; builtin trap "{ gipsy_accepted_statuses= ${gipsy_on_end:2}" RETURN; '
  gipsy_pipe_checks+='builtin trap "$gipsy_on_command" DEBUG'
}

# Prints each word of the segment that seems to start a command.
gipsy_first_words() {
  builtin local before='(if|then|elif|else|while|until|do|time|!|[A-Za-z0-9_]+=[^ ]*)'
  builtin command -p tr '|;&(){}`"\t'\' '\n\n\n\n\n\n\n\n\n \n' <"$gipsy_source" |
    builtin command -p sed -nE "s,^( *$before )* *([A-Za-z0-9_./+-]+)( .*)?\$,\\3,p" |
    builtin command -p sort -u
}

# Takes the statuses of the last pipe or command, and one more argument that it ignores.
gipsy_check_pipe() {
  if [[ $BASHPID != "$gipsy_process" ]]; then
    # A subshell inherits its parent's statuses, but not the trap for its exit.
    gipsy_parent=$gipsy_process gipsy_process=$BASHPID gipsy_first_function=${FUNCNAME[1]-}
    builtin trap "$gipsy_on_end" EXIT
    builtin return 0
  fi
  builtin local IFS=' ' status body command="${gipsy_command#* }"
  # The ERR trap runs if the last command fails and nothing tests that. A loop does not count.
  if [[ $# -gt 2 && -n ${gipsy_is_untested-} && ${BASH_SOURCE[1]-} == "$gipsy_source" ]]; then
    status=${*:$#-1:1} body=$(builtin declare -f -- "${FUNCNAME[1]-}")
    [[ -o pipefail || $body != *"| $command"* || $body == *@('$?'|PIPESTATUS)* ]] ||
      [[ $status == 141 || ($status == 1 && " $command " == *[\ /]@($gipsy_searches)\ *) ]] ||
      gipsy_report_pipe "$status" "${gipsy_command%% *}" "$command"
  fi
  # PIPESTATUS stays as it is while the next pipe starts.
  [[ ${BASH_SOURCE[1]-} == "$gipsy_source" && :${*:1:$#-1} != "$gipsy_accepted_statuses" ]] ||
    builtin return 0
  gipsy_accepted_statuses=
  [[ $# -gt 2 && ! -o pipefail ]] || builtin return 0
  for status in "${@:1:$#-2}"; do
    # 141 is death by SIGPIPE.
    ((status != 0 && status != 141)) || builtin continue
    body=$(builtin declare -f -- "${FUNCNAME[1]-}")
    [[ $body == *PIPESTATUS* || $body == *"$command"?(\))" || "@(true|:)* ]] ||
      gipsy_report_pipe "$status" "${gipsy_command%% *}" "$command"
    gipsy_accepted_statuses=:${*:1:$#-1}
  done
}

# Records the status $1 of a writer, in the pipe on line $2 that has the command $3.
gipsy_report_pipe() {
  builtin echo "has a pipe in which a command exited with status $1 (line $2, near \`${3%%$'\n'*}\`;" \
    "if that is harmless, write \`{ command || true; } | ...\`)" >>"$gipsy_failed_pipe"
}

# Runs a program. As a writer, it succeeds if its reader has stopped, or if it only found nothing.
gipsy_run() {
  # A command in a pipe, or one that runs with `&`, has a subshell to itself.
  if [[ $gipsy_first_function != "$1" || ${FUNCNAME[2]-} == "$1" ]]; then
    command "$@"
    builtin return
  fi
  # A writer's output is a pipe that its parent does not write to.
  [[ -p /dev/stdout && ! /dev/stdout -ef /proc/$gipsy_parent/fd/1 && ! -o pipefail ]] || exec "$@"
  builtin local gipsy_status=0 gipsy_line="${BASH_LINENO[1]}"
  # After `builtin`, a failure would end the shell under `set -e` despite the `||`.
  command "$@" || gipsy_status=$?
  ((gipsy_status != 0)) || builtin return 0
  [[ $(builtin declare -f -- "${FUNCNAME[2]-}") != *PIPESTATUS* ]] || builtin return "$gipsy_status"
  # The writing end of a pipe counts as readable once it has no reader.
  ! builtin read -t 0 <&1 || builtin return 0
  [[ $gipsy_status != 1 || ${1##*/} != @($gipsy_searches) ]] || builtin return 0
  # No trap sees the statuses of a pipe that ends an `eval`.
  [[ ${gipsy_lines[gipsy_line]-} != *eval\ * || ${gipsy_lines[gipsy_line]} == *'|| true'* ]] ||
    gipsy_report_pipe "$gipsy_status" "$gipsy_line" "$1"
  builtin return "$gipsy_status"
}

# Notices the pipes that fail in a call, by the rules of docs/shell.md.
#
# Bash's pipefail would also fail `yes | head`, and take the wrong branch of an `if` for it. So a
# pipe keeps its usual status, and traps read PIPESTATUS before each command and at each exit.

# The first line of this file describes the call's first failed pipe. Any subshell can write to it.
readonly gipsy_failed_pipe=$gipsy_scratch/failed-pipe
# The programs whose status 1 is no failure, but means "no match" or "they differ".
readonly gipsy_searches='grep egrep fgrep zgrep rg pgrep diff cmp'

# Sets gipsy_pipe_checks to the commands that start the checks in a call's subshell.
gipsy_prepare_pipe_checks() {
  builtin local IFS=' ' text name check
  gipsy_pipe_checks=
  IFS= builtin read -r -d '' text <"$gipsy_source"
  [[ ${text//||/} == *'|'* ]] || builtin return 0
  for name in $gipsy_searches; do
    if [[ $text == *"$name"* && $(builtin type -t "$name") == file ]]; then
      gipsy_pipe_checks+="$name() { gipsy_search $name \"\$@\"; }; "
    fi
  done
  # Ending with "$_" keeps that variable, and closing standard error keeps `set -x` quiet.
  check='gipsy_check_pipe "${PIPESTATUS[@]}" "$_"'
  gipsy_on_end="{ $check; } 2>&-"
  gipsy_on_error="{ gipsy_is_untested=1 $check; } 2>&-"
  gipsy_on_command='{ case $BASHPID:${PIPESTATUS[1]-}$gipsy_accepted_statuses in "$gipsy_process:") ;;'
  gipsy_on_command+=" *) $check;; esac; "
  gipsy_on_command+='builtin printf -v gipsy_command %s%.0s "$BASH_COMMAND" "$_"; } 2>&-'
  gipsy_process= gipsy_command= gipsy_accepted_statuses= gipsy_errors_read=0
  # An ERR trap of the user's reaches their functions only with `set -E`, and then it stays.
  if [[ $gipsy_options != *errtrace* || -z $(builtin trap -p ERR) ]]; then
    gipsy_pipe_checks+='builtin trap "$gipsy_on_error" ERR; builtin set -E; '
  fi
  gipsy_pipe_checks+='builtin set -T; builtin trap "$gipsy_on_end" RETURN; '
  gipsy_pipe_checks+='builtin trap "$gipsy_on_command" DEBUG'
}

# Takes the statuses of the last pipe or command, and one more argument that it ignores.
gipsy_check_pipe() {
  if [[ $BASHPID != "$gipsy_process" ]]; then
    # A subshell inherits its parent's statuses, but not the trap for its exit.
    gipsy_parent=$gipsy_process gipsy_process=$BASHPID gipsy_first_function=${FUNCNAME[1]-}
    builtin trap "$gipsy_on_end" EXIT
    builtin return 0
  fi
  builtin local IFS=' ' statuses status failures=0 failed
  [[ ${BASH_SOURCE[1]-} == "$gipsy_source" ]] || builtin return 0
  statuses=("${@:1:$#-1}")
  # PIPESTATUS stays as it is while the next pipe starts.
  [[ ${statuses[*]} != "$gipsy_accepted_statuses" ]] || builtin return 0
  gipsy_accepted_statuses=
  [[ $# -gt 2 && ! -o pipefail ]] || builtin return 0

  for status in "${@:1:$#-2}"; do
    # 141 is death by SIGPIPE.
    ((status == 0 || status == 141)) || failures=$((failures + 1)) failed=$status
  done
  status=${statuses[$# - 2]}
  # Bash shows the failure of a pipe's last command to `if`, `||` and the like.
  ((status == 0)) || [[ -n ${gipsy_is_untested-} ]] || builtin return 0
  ((failures + status > 0)) || builtin return 0

  builtin local body="$(builtin declare -f -- "${FUNCNAME[1]-}")"
  if ((failures > 0)) && gipsy_reported_broken_pipes "$failures"; then failures=0; fi
  if ((status != 0)); then
    if [[ $body == *'$?'* ]]; then
      failures=0
    elif ((status != 141)) && ! gipsy_found_nothing "$status"; then
      failures=1 failed=${failed-$status}
    fi
  fi
  if ((failures == 0)) || gipsy_is_handled "$body"; then
    gipsy_accepted_statuses=${statuses[*]}
  else
    builtin echo "has a pipe in which a command exited with status $failed" >>"$gipsy_failed_pipe"
  fi
}

# Whether the function whose text is $1 reads the statuses itself, or follows the pipe with `|| true`.
gipsy_is_handled() {
  [[ $1 == *PIPESTATUS* || $1 == *"$gipsy_command"?(\))" || "@(true|:)* ]]
}

# Whether the status $1 of a pipe's last command only says that a search found nothing.
gipsy_found_nothing() {
  builtin local name
  for name in $gipsy_searches; do
    [[ $1 != 1 || " $gipsy_command " != *[\ /]"$name "* ]] || builtin return 0
  done
  builtin return 1
}

# Whether the new lines of standard error report $1 broken pipes. Python, for one, ignores SIGPIPE.
gipsy_reported_broken_pipes() {
  builtin local lines line reports=0
  builtin mapfile -s "$gipsy_errors_read" lines <"$gipsy_scratch/errors"
  gipsy_errors_read=$((gipsy_errors_read + ${#lines[@]}))
  for line in ${lines[@]+"${lines[@]}"}; do
    case $line in
      # Python repeats its report when it flushes its output at exit.
      'Exception ignored'*) reports=$((reports > 0 ? reports - 1 : 0)) ;;
      *[Bb]'roken pipe'* | *EPIPE* | *SIGPIPE* | *'by signal 13'*) reports=$((reports + 1)) ;;
    esac
  done
  ((reports >= $1))
}

# Runs one of gipsy_searches. As a writer in a pipe, its status 1 becomes 0.
gipsy_search() {
  builtin local status=0
  # After `builtin`, a failure would end the shell under `set -e` despite the `||`.
  command "$@" || status=$?
  # A writer has a subshell to itself, and a pipe for its output that its parent does not write to.
  if [[ $status == 1 && $gipsy_first_function == "$1" && ! -o pipefail ]] &&
    [[ -p /dev/stdout && ! /dev/stdout -ef /proc/$gipsy_parent/fd/1 ]] &&
    [[ $(builtin declare -f -- "${FUNCNAME[2]-}") != *PIPESTATUS* ]]; then
    status=0
  fi
  builtin return "$status"
}

# shellcheck shell=bash
# Bash completion for mpiexec, mpirun and onward. It reads their own help, so it is never stale.

_onward_offer() { mapfile -t COMPREPLY < <(compgen "$@" -- "${COMP_WORDS[COMP_CWORD]}"); }

_onward_mpiexec() {
  COMPREPLY=()
  case ${COMP_WORDS[COMP_CWORD]}:${COMP_WORDS[COMP_CWORD - 1]} in
    -*)
      local flags words
      # After the program's name, --version is the program's, and the dry run prints a placement.
      read -ra words <<<"${COMP_LINE:0:COMP_POINT}"
      [[ $("$1" --dry-run "${words[@]:1:${#words[@]}-2}" --version 2>/dev/null </dev/null) != rank* ]] || return 0
      flags=$("$1" --help | grep '^  -' | grep -oE ' -[-_a-zA-Z]+')
      [[ ${COMP_WORDS[COMP_CWORD]} != --* ]] || flags=${flags// -/ --}
      _onward_offer -W "$flags"
      ;;
    *-bind-to) _onward_offer -W 'none hwthread core l1cache l2cache l3cache numa socket' ;;
    *-map-by) _onward_offer -W 'slot node seq cycle hwthread core l2cache l3cache numa socket ppr' ;;
    *-rank-by) _onward_offer -W 'slot node fill span' ;;
    *-engine) _onward_offer -W 'ssh slurm hydra prrte' ;;
    *-with-ft) _onward_offer -W ulfm ;;
    *-host | *-hosts | *:-H) _onward_offer -A hostname ;;
    *:-x | *-genv | *:-env) _onward_offer -A export ;;
  esac
}

_onward_command() {
  local word command=("$1") help
  help=$("$1" --help)
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    if sed '1,/^Subcommands:/d' <<<"$help" | grep -qF -- "  $word "; then
      command+=("$word")
      help=$("${command[@]}" --help)
    fi
  done
  if [[ ${COMP_WORDS[COMP_CWORD]} == -* ]]; then
    _onward_offer -W "$(grep -oE '^  -[^ ]*' <<<"$help" | tr , ' ')"
  else
    _onward_offer -W "$(sed '1,/^Subcommands:/d' <<<"$help" | grep -oE '^  [a-z-]+')"
  fi
}

complete -o default -F _onward_mpiexec mpiexec mpirun mpiexec.hydra
complete -o default -F _onward_command onward

# Completion of serviced for bash. Load it with: source <(serviced completion bash)
_serviced() {
  local typed=${COMP_LINE:0:COMP_POINT} words line
  # COMP_WORDS is also split at = and :. Without -r, read undoes backslashes as the shell would.
  # shellcheck disable=SC2162
  IFS=' ' read -a words <<<"${typed}."
  local last=$((${#words[@]} - 1))
  words[last]=${words[last]%.}
  local kept=${words[last]%"${words[last]##*[=:]}"}

  COMPREPLY=()
  while IFS= read -r line; do
    if [[ $line == :files ]]; then
      compopt -o default
    else
      line=${line%%$'\t'*}
      printf -v line %q "${line#"$kept"}"
      COMPREPLY+=("$line")
    fi
  done < <("$1" __complete -- "${words[@]:1}" 2>/dev/null)
}
complete -F _serviced serviced

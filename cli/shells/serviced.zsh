#compdef serviced
# Completion of serviced for zsh. Load it with: source <(serviced completion zsh)
_serviced() {
  local line
  local -a offers
  for line in ${(f)"$(${~words[1]} __complete -- "${(@Q)words[2,CURRENT]}" 2>/dev/null)"}; do
    if [[ $line == :files ]]; then
      compset -P '--*='
      _files
      return
    fi
    offers+=("${${${line//\\/\\\\}//:/\\:}/$'\t'/:}")
  done
  _describe serviced offers
}

if [[ $funcstack[1] == _serviced ]]; then
  _serviced "$@"
else
  compdef _serviced serviced
fi

# Runs before each shell example. Variables carry over to the examples that follow it.
set -eo pipefail
trap 'env -0 >.variables' EXIT

curl() { command curl --fail "$@"; }

python() {
  [[ $2 != pip && $2 != venv ]] || { echo "an example that installs must be marked"; return 1; }
  command python "$@"
}

# A server must come up. It stays if later examples are to call it, on OWN_PORT.
streamapi() {
  if [[ $1 != serve && $1 != demo ]]; then
    command streamapi "$@"
    return
  fi
  [[ $1 == demo ]] || set -- "$@" --host 127.0.0.1
  : >.log
  "$(type -P streamapi)" "$@" --port "${OWN_PORT:-0}" >>.log 2>&1 &
  until grep -q '^Serving ' .log; do
    kill -0 $! || { cat .log; return 1; }
    sleep 0.02
  done
  [[ $OWN_PORT ]] || kill $!
}
set -a  # after the functions, which need not carry over

# shellcheck shell=bash
# Sourced by the scripts beside it. All that it prints goes to standard error.

root=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd -P)
venv=$root/.venv
tools=$root/.tools

say() { printf 'testwright: %s\n' "$*" >&2; }
have() { command -v "$1" >/dev/null 2>&1; }
on_linux() { [ "$(uname -s)" = Linux ]; }

package_manager() {
  local manager
  for manager in apt-get dnf pacman apk brew; do
    if have "$manager"; then echo "$manager"; return; fi
  done
}

package_for() {
  case $1:$2 in
    *:bwrap) echo bubblewrap ;;
    apk:prlimit) echo util-linux-misc ;;
    *:prlimit) echo util-linux ;;
    dnf:redis-server | pacman:redis-server) echo valkey ;;
    apk:redis-server | brew:redis-server) echo redis ;;
    brew:node | brew:npm) echo node ;;
    dnf:postgresql) echo postgresql-server ;;
    *:node) echo nodejs ;;
    apt-get:uv) echo python3-venv ;; # Debian has no uv; find_uv gets it with this.
    *) echo "$2" ;;
  esac
}

install_command() {
  case $1 in
    apt-get) echo "apt-get update -qq && apt-get install -y -qq --no-install-recommends $2" ;;
    dnf) echo "dnf install -y $2" ;;
    pacman) echo "pacman -S --needed --noconfirm $2" ;;
    apk) echo "apk add $2" ;;
    brew) echo "brew install $2" ;;
  esac
}

# An old uv knows no dependency groups, and a version manager's shim may lead nowhere.
usable_uv() { [[ $("$1" pip install --help 2>/dev/null) == *--group* ]]; }

is_present() {
  case $1 in
    bwrap | prlimit) ! on_linux || have "$1" ;;
    postgresql) ! on_linux || compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || have initdb ;;
    redis-server) have redis-server || have valkey-server ;;
    uv) [ -x "$venv/bin/uv" ] || python3 -c 'import ensurepip' 2>/dev/null || usable_uv uv ;;
    *) have "$1" ;;
  esac
}

# A password can be asked for only at a terminal.
can_sudo() { have sudo && { sudo -n true 2>/dev/null || [ -t 0 ]; }; }

# Installs those of the programs that are missing, or prints the one command that would.
install_programs() {
  local manager program command packages=''
  manager=$(package_manager)
  for program in "$@"; do
    is_present "$program" || packages+="${packages:+ }$(package_for "$manager" "$program")"
  done
  [ -n "$packages" ] || return 0
  if [ -z "$manager" ]; then
    say "Install these with your system's package manager, then try again: $packages"
    return 1
  fi
  command=$(install_command "$manager" "$packages")
  if [ "$(id -u)" = 0 ] || [ "$manager" = brew ]; then
    say "Installing $packages"
    DEBIAN_FRONTEND=noninteractive sh -c "$command" >&2 && return 0
  elif can_sudo; then
    say "Installing $packages, with sudo"
    sudo sh -c "export DEBIAN_FRONTEND=noninteractive; $command" >&2 && return 0
  fi
  [ "$manager" = brew ] || command="sudo sh -c '$command'"
  say "Could not install $packages. Run this, then try again:"
  printf '\n  %s\n\n' "$command" >&2
  return 1
}

find_uv() {
  local uv
  for uv in "$venv/bin/uv" "$tools/bin/uv" uv; do
    if usable_uv "$uv"; then echo "$uv"; return; fi
  done
  say "Installing uv into $tools"
  python3 -m venv "$tools" >&2 &&
    "$tools/bin/pip" install -q --disable-pip-version-check -c "$root/constraints.txt" uv >&2 &&
    echo "$tools/bin/uv"
}

# The system's own comes first: a Python in a home folder may be closed to the sandbox's user.
find_python() {
  if /usr/bin/python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
    echo /usr/bin/python3
  else
    echo '>=3.11'
  fi
}

# Takes further arguments for uv. Does nothing if the same was installed from the same files.
install_testwright() {
  local uv stamp wanted
  stamp=$venv/installed$(printf '%s' "$@")
  wanted=$({ echo "$root"; cat "$root/pyproject.toml" "$root/constraints.txt"; } | cksum)
  [ -x "$venv/bin/python" ] && [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ] && return 0
  if [ ! -w "$root" ]; then
    say "$root is not writable, and Testwright installs itself there. Use a clone of your own."
    return 1
  fi
  uv=$(find_uv) || { say "Could not install uv. Install it yourself, then try again."; return 1; }
  say "Installing Testwright's Python packages into $venv"
  if ! (
    # uv's own list of authorities lacks a company's, which pip and git would accept.
    export UV_SYSTEM_CERTS=${UV_SYSTEM_CERTS:-1}
    cd "$root" &&
      { [ -x "$venv/bin/python" ] || "$uv" venv -q --allow-existing -p "$(find_python)" "$venv"; } &&
      "$uv" pip install -q --compile-bytecode -p "$venv" -c constraints.txt -e . "$@"
  ) >&2; then
    say "The install failed. It needs Python 3.11 or later and a package index (UV_DEFAULT_INDEX)."
    return 1
  fi
  echo "$wanted" >"$stamp"
}

# Debian has no actionlint, so the linters of examples/ come from conda-forge.
install_linters() {
  local folder=$tools/linters
  if [ -x "$folder/bin/actionlint" ] || { have actionlint && have shellcheck; }; then return 0; fi
  if ! have micromamba; then
    say "Without actionlint and shellcheck, or micromamba to get them, examples/ is not linted."
    return 0
  fi
  say "Installing actionlint and shellcheck into $folder"
  micromamba create -q -y -p "$folder" --override-channels -c conda-forge \
    actionlint=1.7.12 shellcheck=0.11.0 >&2
}

# shellcheck shell=bash disable=SC2034
# Paths and set-up steps that the scripts share.

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${WHITTLE_CACHE:-$HOME/.cache/whittle}
build=${WHITTLE_BUILD_DIR:-$repo/build}
venv=$cache/venv

say() { printf '== %s\n' "$*" >&2; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 2
}

as_root() {
  if [[ $(id -u) == 0 ]]; then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    die "this needs root, and there is no sudo. As root, run: $*"
  fi
}

# Older releases lack LLVM 19, or have a compiler and a Python that are too old.
check_release() {
  local id version
  # shellcheck disable=SC1090,SC2153
  read -r id version < <(source "$1" && echo "$ID ${VERSION_ID:-99}") || return 0
  if [[ $id == debian && ${version%%.*} -lt 12 || $id == ubuntu && ${version%%.*} -lt 24 ]]; then
    die "Whittle needs Debian 12, Ubuntu 24.04 or newer, and this is $id $version. Build it in a container of one"
  fi
}

# Installs those of the given Debian packages that are missing.
need_packages() {
  if ! command -v apt-get >/dev/null; then
    say "This is not Debian or Ubuntu; assuming that the equivalents of these are installed: $*"
    return
  fi
  check_release /etc/os-release
  local package missing=()
  for package; do
    [[ $(dpkg-query --show --showformat ' ${db:Status-Status}' "$package" 2>/dev/null) == *' installed'* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "Installing ${missing[*]}"
  # One unreachable third-party repository fails the update, though what we need can still be installed.
  as_root apt-get update -qq >&2 || true
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >&2
}

# Installs the packages that scripts/packages.txt lists under the given headings.
need_package_groups() {
  local group packages=()
  for group; do
    mapfile -t -O "${#packages[@]}" packages < <(sed -n "s/^$group: *//p" "$repo/scripts/packages.txt" | xargs -n1)
  done
  need_packages "${packages[@]}"
}

# Creates or updates $venv.
need_python() {
  cmp -s "$repo/scripts/requirements.txt" "$venv/requirements.txt" && "$venv/bin/python" -c '' && return
  need_package_groups python
  say "Setting up Python in $venv"
  # The system's Python is the one that python3-venv belongs to.
  local python=/usr/bin/python3
  [[ -x $python ]] || python=python3
  "$venv/bin/python" -m pip --version &>/dev/null || "$python" -m venv "$venv"
  "$venv/bin/python" -m pip install --quiet --requirement "$repo/scripts/requirements.txt" >&2
  cp "$repo/scripts/requirements.txt" "$venv/requirements.txt"
}

# Configures and builds $build. Arguments go to CMake.
build_toolchain() {
  local options=("$@")
  [[ -f $build/CMakeCache.txt ]] || options+=(-G Ninja)
  say "Building in $build"
  cmake -S "$repo" -B "$build" --log-level=WARNING "${options[@]}" >&2
  cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" >&2
}

# shellcheck shell=bash
# What the scripts share: installing Debian packages, and configuring and running the build.
#
#   ORIEL_BUILD_DIR   where to build (default: build/ in the checkout)
#   ORIEL_BUILD_JOBS  how many compilers or linters run at once (default: one for each core)
#   ORIEL_WERROR      true makes compiler warnings errors in that build directory; false undoes it

root=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd)
build=$(realpath --canonicalize-missing -- "${ORIEL_BUILD_DIR:-$root/build}")
jobs=${ORIEL_BUILD_JOBS:-$(nproc)}

# libdpdk-dev depends on all of DPDK's drivers, so none has to be named.
build_packages=(g++ meson ninja-build pkg-config libdpdk-dev libsodium-dev libisal-dev libcli11-dev
  libfmt-dev libboost1.81-dev libxdp-dev libbpf-dev)
test_packages=(libgtest-dev libgmock-dev libbenchmark-dev iproute2 iputils-ping util-linux binutils
  python3)

announce() { printf '\n== %s\n' "$*" >&2; }

fail() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
  exit 1
}

is_installed() {
  [[ $(dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null) =~ (^|$'\n')installed ]]
}

# install_missing PACKAGE...
install_missing() {
  if ! command -v dpkg-query >/dev/null; then
    announce "This is not Debian; trusting that these are installed: $*"
    return
  fi

  local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get --quiet --yes)
  for package; do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  local remedy="as root, run: apt-get install ${missing[*]}"
  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "packages are missing and there is no sudo; $remedy"
    apt=(sudo "${apt[@]}")
  fi
  announce "Installing ${missing[*]}"
  # One unreachable source fails the update, though the others may have all that is needed.
  "${apt[@]}" update >&2 || true
  "${apt[@]}" -o DPkg::Lock::Timeout=120 install --no-install-recommends "${missing[@]}" >&2 ||
    fail "packages could not be installed; $remedy"
}

# configure [MESON_OPTION...]
configure() {
  [[ -z ${ORIEL_WERROR:-} ]] || set -- "$@" "-Dwerror=$ORIEL_WERROR"
  if [[ ! -f $build/build.ninja ]]; then
    meson setup "$@" "$build" "$root" >&2
  elif (($# > 0)); then
    meson configure "$@" "$build" >&2
  fi
}

# Installs and configures for the whole tree, tests and benchmarks included.
# shellcheck disable=SC2120 # The options are optional.
configure_everything() {
  install_missing "${build_packages[@]}" "${test_packages[@]}"
  configure -Dtests=enabled -Dbenchmarks=enabled "$@"
}

# compile TARGET...
compile() { ninja -C "$build" -j "$jobs" "$@" >&2; }

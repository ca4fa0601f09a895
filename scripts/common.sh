# shellcheck shell=bash
# What the scripts share: installing Debian packages, and configuring and running the build.
#
#   ORIEL_BUILD_DIR   where to build (default: build/ in the checkout)
#   ORIEL_BUILD_JOBS  how many compilers or linters run at once (default: one for each core)
#   ORIEL_WERROR      true makes compiler warnings errors in that build directory; false undoes it
#   ORIEL_LAB_DIR     where the lab keeps its guest's kernel (default: ~/.cache/oriel-lab)

root=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd)
build=$(realpath --canonicalize-missing -- "${ORIEL_BUILD_DIR:-$root/build}")
jobs=${ORIEL_BUILD_JOBS:-$(nproc)}
lab_kernel=${ORIEL_LAB_DIR:-${HOME:-$build}/.cache/oriel-lab}/kernel
lab_kernel=$(realpath --canonicalize-missing -- "$lab_kernel")

# libdpdk-dev depends on all of DPDK's drivers, so none has to be named.
build_packages=(g++ meson ninja-build pkg-config libdpdk-dev libsodium-dev libisal-dev libcli11-dev
  libfmt-dev libboost1.81-dev libxdp-dev libbpf-dev libibverbs-dev libtomlplusplus-dev
  nlohmann-json3-dev libpmix-dev libssl-dev clang-14)
[[ $(uname -m) != x86_64 ]] || build_packages+=(libipsec-mb-dev)
# Installing these may change which library the machine's mpicc and mpirun belong to.
mpi_packages=(libopenmpi-dev libmpich-dev)
lab_packages=(qemu-system-x86 busybox-static cpio kmod)
test_packages=(libgtest-dev libgmock-dev libbenchmark-dev iproute2 iputils-ping util-linux binutils
  python3 gnuplot-nox cmake git dpkg-dev nftables tshark systemd openmpi-bin mpich gfortran
  ibverbs-providers libclang-rt-14-dev "${lab_packages[@]}")
# shellcheck disable=SC2034 # It is for those who source this.
lint_packages=(clang-format-14 clang-tidy-14 libclang-14-dev llvm-14-dev shellcheck)

announce() { printf '\n== %s\n' "$*" >&2; }

fail() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
  exit 1
}

is_installed() {
  [[ $(dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null) =~ (^|$'\n')installed ]]
}

# as_root COMMAND...
as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# install_missing PACKAGE...
install_missing() {
  if ! command -v dpkg-query >/dev/null; then
    announce "This is not Debian; trusting that these are installed: $*"
    return
  fi

  local package missing=() apt=(as_root env DEBIAN_FRONTEND=noninteractive apt-get --quiet --yes)
  for package; do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  local remedy="as root, run: apt-get install ${missing[*]}"
  ((EUID == 0)) || command -v sudo >/dev/null || fail "packages are missing and there is no sudo; $remedy"
  announce "Installing ${missing[*]}"
  # One unreachable source fails the update, though the others may have all that is needed.
  "${apt[@]}" update >&2 || true
  "${apt[@]}" -o DPkg::Lock::Timeout=120 install --no-install-recommends "${missing[@]}" >&2 ||
    fail "packages could not be installed; $remedy"
}

has_lab_kernel_package() {
  grep -qsx ID=debian /etc/os-release && [[ $(dpkg --print-architecture) == amd64 ]]
}

# Downloads Debian's current kernel into the current directory.
download_kernel() {
  local package
  package=$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image/ {print $2; exit}')
  [[ -n $package ]] && apt-get --quiet -o APT::Sandbox::User="$(id -un)" download "$package"
}

# Unpacks a kernel for the lab's guest. It is never installed.
fetch_lab_kernel() {
  [[ ! -d $lab_kernel ]] || return 0
  has_lab_kernel_package || fail "the lab takes its kernel from Debian for amd64, which this is not"
  announce "Fetching a kernel for the lab"
  local work
  mkdir -p -- "${lab_kernel%/*}"
  work=$(mktemp --directory "$lab_kernel.XXXXXX")
  # The package lists may be missing, or name a kernel that has since been replaced.
  (cd "$work" && { download_kernel || { as_root apt-get --quiet update; download_kernel; }; } &&
    dpkg --extract ./*.deb kernel &&
    PATH=$PATH:/usr/sbin:/sbin depmod --basedir kernel "$(ls kernel/lib/modules)" &&
    mv --no-target-directory kernel "$lab_kernel") >&2 || true
  rm -rf -- "$work"
  [[ -d $lab_kernel ]] || fail "the package linux-image-amd64 could not be fetched for the lab"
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
  install_missing "${build_packages[@]}" "${mpi_packages[@]}" "${test_packages[@]}"
  configure -Dmpi=enabled -Dtests=enabled -Dbenchmarks=enabled "$@"
}

# compile TARGET...
compile() { ninja -C "$build" -j "$jobs" "$@" >&2; }

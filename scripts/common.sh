# Shared by scripts/setup and scripts/test. Run from the top of the checkout.

venv=${PSYCLONE_OPENCL_VENV:-$PWD/.venv}
python=${PYTHON:-python3}

say() { printf '==> %s\n' "$*"; }
have() { command -v "$1" >/dev/null; }
fail() {
    printf '%s: error: %s\n' "$0" "$*" >&2
    exit 1
}

apt_install() {
    (($#)) || return 0
    have apt-get || fail "install your system's equivalents of these, then run this again: $*"
    local as_root=()
    if ((EUID != 0)); then
        have sudo || fail "run this as root, or have these packages installed: $*"
        as_root=(sudo)
    fi
    say "Installing system packages: $*"
    "${as_root[@]}" apt-get update -qq || say "Some package lists were not updated; going on"
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "$@"
}

# Installs whatever is missing of: Python, gfortran, the OpenCL loader, the system packages named
# after the first argument, a device, and this checkout with the extras in the first argument.
install_all() {
    local extras=$1
    shift
    local missing=("$@")
    "$python" -c 'import ensurepip, venv' 2>/dev/null || missing+=(python3 python3-venv)
    [[ -n ${FC:-} ]] || have gfortran || missing+=(gfortran)
    [[ $(/sbin/ldconfig -p) == *libOpenCL.so* ]] || missing+=(ocl-icd-libopencl1)
    apt_install "${missing[@]}"

    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))' ||
        fail "Python 3.10 or later is needed; name it in PYTHON"
    say "Installing psyclone-opencl, PSyclone and the other Python packages into $venv"
    [[ -x $venv/bin/pip ]] || "$python" -m venv "$venv"
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --editable ".$extras"
    export PATH=$venv/bin:$PATH

    if ! psyclone-opencl devices >/dev/null 2>&1; then
        say "No usable OpenCL device was found, so PoCL will provide one on the CPU"
        apt_install pocl-opencl-icd
    fi
    psyclone-opencl devices
}

# Installs Intel's OpenCL runtime for x86-64 CPUs under a folder. Only a program that has the
# folder's `vendors` in OCL_ICD_VENDORS sees it.
install_intel_runtime() {
    local prefix=$1
    say "Installing Intel's OpenCL runtime into $prefix"
    # The runtime needs the second package's libraries, but does not say so.
    [[ -e $prefix/vendors/intel.icd ]] ||
        "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --ignore-installed \
            --prefix "$prefix" "intel-opencl-rt==2026.*" "intel-cmplr-lib-rt==2026.*"
    mkdir -p "$prefix/vendors"
    echo "$prefix/lib/libintelocl.so" >"$prefix/vendors/intel.icd"
    OCL_ICD_VENDORS=$prefix/vendors "$venv/bin/psyclone-opencl" devices
}

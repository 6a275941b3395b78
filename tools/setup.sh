#!/usr/bin/env bash
# Installs what is lacking of each group named: system packages through apt, Python tools into .tools/.
#   sim     Verilator and a C++ compiler
#   check   what the tests and the lint compare with: Icarus, tshark, tclsh
#   soak    what fuzzing and long measurements use: xxd, GNU time
#   guest   what builds the Linux guest of `make interop`, and fresh package lists for it and for OpenSM
#   python  tools/requirements.txt: Yosys, nextpnr and the rest
#   lint    the latest Verilator that we support, into .tools/, if micromamba is there to install it
set -euo pipefail
cd "$(dirname "$0")/.."

packages=()

# need PACKAGE PROGRAM
need() {
    command -v "$2" >/dev/null || packages+=("$1")
}

install_packages() {
    ((${#packages[@]})) || [[ -n $lists ]] || return 0
    local run=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    ((EUID == 0)) || run=(sudo "${run[@]}")
    if ! command -v apt-get >/dev/null || ! command -v "${run[0]}" >/dev/null; then
        echo "setup: cannot run apt-get here; install these and try again: ${packages[*]}" >&2
        exit 1
    fi
    "${run[@]}" update
    ((${#packages[@]})) || return 0
    echo "setup: installing ${packages[*]}" >&2
    "${run[@]}" install -y --no-install-recommends "${packages[@]}" >/dev/null
}

# A virtual environment does not survive a move, which the first line of its scripts shows.
venv_works() {
    [[ -f .tools/bin/pip && -x $(sed -n '1s/^#!//p' .tools/bin/pip) ]]
}

# The copy of the requirements is made last, so an interrupted install is taken up again.
python_tools_are_current() {
    venv_works && cmp -s tools/requirements.txt .tools/requirements.txt
}

install_python_tools() {
    echo "setup: installing tools/requirements.txt into .tools/" >&2
    venv_works || "$python" -m venv --clear .tools
    .tools/bin/python -m pip install --quiet --disable-pip-version-check -r tools/requirements.txt
    cat >.tools/bin/yosys <<'END'
#!/bin/sh
bin=$(dirname "$(readlink -f "$0")")
exec "$bin/python" "$bin/../../tools/yosys.py" "$@"
END
    chmod +x .tools/bin/yosys
    cp tools/requirements.txt .tools/requirements.txt
}

# Lint needs none of the package's compilers, which take a gigabyte.
install_later_verilator() {
    local version=5.052 prefix=$PWD/.tools/later-verilator
    [[ $("$prefix/bin/verilator" --version 2>/dev/null) != "Verilator $version "* ]] || return 0
    rm -rf "$prefix"
    command -v micromamba >/dev/null || return 0
    echo "setup: installing Verilator $version into .tools/" >&2
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge --no-deps \
        "verilator=$version" libstdcxx libgcc libzlib >/dev/null
}

python= lint= lists=
for group; do
    case $group in
    sim)
        need verilator "${VERILATOR:-verilator}"
        need g++ g++
        ;;
    check)
        need git git
        need iverilog iverilog
        need tcl tclsh
        need tshark tshark
        ;;
    guest)
        need python3 python3
        need xz-utils xz
        lists=1
        ;;
    lint)
        lint=1
        ;;
    soak)
        need time /usr/bin/time
        need xxd xxd
        ;;
    python)
        python_tools_are_current && continue
        # Not the Python of .tools/ itself, which the Makefile puts first on PATH.
        PATH=${PATH//"$PWD/.tools/bin:"/}
        python=${PYTHON:-python3}
        "$python" -c 'import ensurepip' 2>/dev/null || packages+=(python3-venv)
        # cocotb loads Python as a library, which Debian packages apart.
        if [[ -f /etc/debian_version && $(command -v "$python") == /usr/bin/* ]]; then
            need python3-dev /usr/bin/python3-config
        fi
        ;;
    *)
        echo "setup: unknown group $group: expected sim, check, guest, lint, soak or python" >&2
        exit 2
        ;;
    esac
done

command -v cc >/dev/null || packages+=(gcc libc6-dev)
install_packages
[[ -z $python ]] || install_python_tools
[[ -z $lint ]] || install_later_verilator

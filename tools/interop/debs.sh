# For scripts that fill a folder, their one argument, from Debian's packages without installing them.
# It sets `out` to that folder, and `work` to a temporary one inside it.

fail() {
    echo "$(basename "$0" .sh): $*" >&2
    exit 2
}

(($# == 1)) || fail "usage: $(basename "$0") FOLDER"
[[ -f /etc/debian_version && $(dpkg --print-architecture) == amd64 ]] || fail "this needs Debian on amd64"
mkdir -p "$1"
out=$(cd "$1" && pwd)
work=$(mktemp -d "$out/work.XXXXXX")
trap 'rm -rf "$work"' EXIT

# extract DIR PACKAGE...
extract() {
    local dir=$1 debs deb name
    shift
    debs=$(mktemp -d "$work/debs.XXXXXX")
    (cd "$debs" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$@")
    mkdir -p "$dir"/usr/{bin,sbin,lib}
    for name in bin sbin lib; do ln -sfn usr/$name "$dir/$name"; done
    for deb in "$debs"/*.deb; do
        dpkg-deb --fsys-tarfile "$deb" | tar -x --keep-directory-symlink -C "$dir"
        basename "$deb" .deb >>"$work/versions"
    done
}

# unpack DIR PACKAGE...: the packages, and those of their dependencies that the host lacks.
unpack() {
    local dir=$1 lacking
    shift
    lacking=$(apt-get -s -o Debug::NoLocking=1 install --no-install-recommends "$@" | awk '/^Inst/ {print $2}')
    extract "$dir" $(printf '%s\n' "$@" $lacking | sort -u)
}

#!/usr/bin/env bash
# rootfs.sh BUILD ROOT: fills the new folder ROOT with the files of the container image: the
# program and providers from BUILD, and this Debian system's copies of the libraries they load.
set -euo pipefail
build=${1:?usage: rootfs.sh BUILD ROOT} root=${2:?usage: rootfs.sh BUILD ROOT}
umask 022

mkdir "$root"
cmake --install "$build" --prefix "$root/usr" --strip >/dev/null
rm -rf "${root:?}"/usr/{include,share,bin/kubectl-pv_labeler}
find "$root/usr/lib" -mindepth 1 -maxdepth 1 ! -name pv-labeler -exec rm -r {} +

mapfile -t libraries < <(
    find "$root/usr" -type f -exec ldd {} + | awk '/^\t/ && $(NF - 1) ~ /^\// { print $(NF - 1) }' |
        sort -u
)
# OpenSSL loads this one at run time, for Azure certificates in older PKCS #12 files.
libraries+=("$(pkgconf --variable=modulesdir libcrypto)/legacy.so")
for file in "${libraries[@]}" /etc/ssl/certs/ca-certificates.crt; do
    mkdir -p "$root${file%/*}"
    cp --dereference "$file" "$root$file"
done

# Licences, and the package records from which scanners and SBOM tools learn the versions.
mkdir -p "$root/var/lib/dpkg/status.d"
# dpkg knows a file below /usr/lib either by that name or as one below /lib, so it is asked both.
mapfile -t names < <(realpath "${libraries[@]}" | sed 'p; s|^/usr/|/|')
mapfile -t packages < <(dpkg-query --search "${names[@]}" 2>/dev/null | sed 's/: .*//' | sort -u)
packages+=(ca-certificates)
dpkg-query --status "${packages[@]}" |
    awk -v folder="$root/var/lib/dpkg/status.d" 'BEGIN { RS = "" } { print >(folder "/" $2) }'
for package in "${packages[@]}"; do
    copyright=/usr/share/doc/${package%:*}/copyright
    install -D -m 644 "$copyright" "$root$copyright"
done

install -m 644 /etc/os-release "$root/etc/os-release"
echo 'pv-labeler:x:65532:65532::/nonexistent:/sbin/nologin' >"$root/etc/passwd"
echo 'pv-labeler:x:65532:' >"$root/etc/group"
echo 'hosts: files dns' >"$root/etc/nsswitch.conf"

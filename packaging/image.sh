#!/usr/bin/env bash
# image.sh BUILD LAYOUT: writes the container image as the OCI layout LAYOUT, with no engine and no
# root, and prints its reference. The settings match the Containerfile's.
set -euo pipefail
build=${1:?usage: image.sh BUILD LAYOUT} layout=${2:?usage: image.sh BUILD LAYOUT}
version=$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' "$build/CMakeCache.txt")
image=$layout:$version

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
"$(dirname "$0")/rootfs.sh" "$build" "$scratch/root"

[[ -e $layout ]] || umoci init --layout "$layout"
umoci new --image "$image"
umoci insert --rootless --image "$image" "$scratch/root" /
umoci config --image "$image" \
    --config.user 65532:65532 \
    --config.env PATH=/usr/bin \
    --config.entrypoint /usr/bin/pv-labeler \
    --config.label org.opencontainers.image.title=pv-labeler
umoci gc --layout "$layout"
echo "oci:$image"

#!/usr/bin/env bash
# build-image.sh ARCHIVE BASE TARBALL VERSION ARCH
# Builds deploy/Dockerfile from the tar file BASE and a tarball of `make dist`, without a registry.
# Docker, Podman, containerd, kind and minikube load ARCHIVE as smolder:VERSION.
set -euo pipefail

archive=$1 base=$2 tarball=$3 version=$4 arch=$5
# shellcheck source=scripts/private-buildah.sh
. "$(dirname "$0")/private-buildah.sh" "$archive"

import_image base "$base"
install -D -t "$work/context/build" "$tarball"
"${buildah[@]}" build --quiet --pull-never --http-proxy=false --tag "smolder:$version" \
    --build-arg BASE=localhost/base --build-arg "VERSION=$version" --build-arg "TARGETARCH=$arch" \
    --file "$(dirname "$0")/../deploy/Dockerfile" "$work/context" >/dev/null
export_image "smolder:$version" "$archive"

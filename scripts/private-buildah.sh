# shellcheck shell=bash
# . private-buildah.sh ARCHIVE
# Sets "${buildah[@]}" to a Buildah that shares no images with this machine's. Its storage is in
# $work, beside ARCHIVE, and is removed on exit.

mkdir -p "$(dirname "$1")"
work=$(mktemp -d "$(realpath "$1").XXXXXX")
trap 'rm -rf --one-file-system "$work"' EXIT
# vfs and chroot work inside a container too.
buildah=(env BUILDAH_ISOLATION=chroot BUILDAH_FORMAT=docker "TMPDIR=$work"
    buildah --root "$work/storage" --runroot "$work/run" --storage-driver vfs)

# import_image NAME SOURCE [FLAG...]
# Makes an image of a folder or a tar file. The flags are those of `buildah config`.
import_image() {
    local container
    container=$("${buildah[@]}" from scratch)
    "${buildah[@]}" add --quiet "$container" "$2" /
    "${buildah[@]}" config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
        "${@:3}" "$container"
    "${buildah[@]}" commit --quiet --rm "$container" "$1" >/dev/null
}

# export_image NAME ARCHIVE
# Kubernetes takes a bare name for one of Docker Hub's, so the archive says so too.
export_image() {
    rm -f "$2"
    "${buildah[@]}" push --quiet "$1" "docker-archive:$2:docker.io/library/$1"
}

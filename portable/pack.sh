#!/usr/bin/env bash
# pack.sh DIR VERSION ARCH CPU GLIBC FILE
# Packs DIR/tree as FILE, a .tar.gz, a .deb or an .rpm.
set -euo pipefail

version=$2 arch=$3 cpu=$4 glibc=$5 file=$(realpath -m "$6")
here=$(realpath "$(dirname "$0")")
# A new build has newer libraries, so it must count as an upgrade.
built=$(date -u +%Y%m%d%H%M)
cd "$1"
chmod -R u=rwX,go=rX tree

case $file in
*.tar.gz)
    top=$(basename "$file" .tar.gz)
    mv tree/usr/local "$top"
    mv tree/etc "$top"
    cat "$here/install.sh" "$here/activate.sh" >"$top/install.sh"
    chmod 755 "$top/install.sh"
    tar --owner=0 --group=0 --sort=name -czf "$file" "$top"
    ;;
*.deb)
    # The source package's own description and scripts, so that either can replace the other.
    mkdir debian
    cp "$here"/../debian/{changelog,control,copyright,smolder.postrm} debian
    mv tree debian/smolder
    rm debian/smolder/usr/share/doc/smolder/LICENSE
    export DEB_HOST_ARCH=$arch DEB_RULES_REQUIRES_ROOT=no DH_QUIET=1
    for step in installdocs installsysusers installsystemd compress installdeb md5sums; do
        "dh_$step"
    done
    dh_gencontrol -- "-v$version+portable$built" "-Vshlibs:Depends=libc6 (>= $glibc)"
    dpkg-deb --root-owner-group -Zgzip --build debian/smolder "$file" >/dev/null
    ;;
*.rpm)
    rpmbuild --quiet -bb --target "$cpu-linux" --define "_topdir $PWD" --define "_dbpath $PWD/db" \
        --define "tree $PWD/tree" --define "scripts $here" --define "release_version $version" --define "built $built" \
        --define "glibc $glibc" "$here/smolder.spec" >/dev/null
    mv RPMS/*/*.rpm "$file"
    ;;
esac

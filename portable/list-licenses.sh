#!/usr/bin/env bash
# list-licenses.sh MAP SOURCES ROOT DIR
# Writes into DIR the version and the licence of each library that the linker's MAP takes code from.
# Each lies in a root of scripts/unpack-packages.sh, or is NAME.a, built from SOURCES/NAME.
set -euo pipefail

map=$1 sources=$2 root=$3 folder=$4
rm -rf "$folder"
mkdir -p "$folder"

# Prints "SOURCE VERSION COPYRIGHT-FILE".
origin() {
    local top=${1%/usr/lib/*} name list package source version
    name=$(basename "$1" .a)
    if [ -d "$sources/$name" ]; then
        version=$(dpkg-parsechangelog -l "$sources/$name/debian/changelog" -S Version)
        echo "$name $version $sources/$name/debian/copyright"
    elif list=$(grep -lxF ".${1#"$top"}" "$top"/.packages/*); then
        read -r package source version <"$list"
        echo "$source $version $top/usr/share/doc/$package/copyright"
    else
        echo "cannot tell where $1 comes from" >&2
        return 1
    fi
}

sed -n 's/.* \([^ ]*\.a\)(.*/\1/p' "$map" | sort -u | grep -v '/libsmolder\.a$' |
    xargs realpath --no-symlinks | while read -r archive; do origin "$archive"; done |
    sort -u -k1,1 | while read -r source version copyright; do
    cp "$copyright" "$folder/$source.copyright"
    printf '    %-16s %s\n' "$source" "$version"
done | cat "$(dirname "$0")/notice.txt" - >"$folder/README"

# The texts that those files only point to.
grep -ohP '/usr/share/common-licenses/\K[\w.-]*\w' "$folder"/*.copyright | sort -u |
    while read -r name; do cp "$root/usr/share/common-licenses/$name" "$folder"; done

# shellcheck shell=bash
# . private-apt.sh deb|deb-src RELEASE ARCH
# Sets "${apt[@]}" to an apt-get for that release, which shares no state with this machine's, and
# downloads into $work/debs. $work is removed on exit.

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/lists/partial" "$work/archives/partial" "$work/debs/partial"
"$(dirname "${BASH_SOURCE[0]}")/debian-sources.sh" "$2" | sed "s/^deb /$1 /" >"$work/sources.list"

apt=(apt-get -qq -o "APT::Architecture=$3" -o "APT::Architectures=$3" -o Debug::NoLocking=1
    -o "Dir::State=$work" -o Dir::State::status=/dev/null -o "Dir::Cache=$work"
    -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=/dev/null
    -o "Dir::Cache::archives=$work/debs" -o "APT::Sandbox::User=$(id -un)")
"${apt[@]}" update

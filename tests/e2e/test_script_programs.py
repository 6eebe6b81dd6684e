"""MediaWiki, Jekyll and lintian, beside a profiler of their own language.

Only `make test-runtimes` has the time. They need `scripts/setup.sh programs`."""
import os
import re
import shutil
from collections import Counter, namedtuple
from datetime import date, timedelta
from pathlib import Path

import pytest

from harness import WORKLOADS, run, smolder
from runtime_tests import ALL_RUNTIMES, Samples, gaps, hottest, is_whole, shares

pytestmark = pytest.mark.skipif(not ALL_RUNTIMES, reason='run "make test-runtimes"')

PROGRAMS = WORKLOADS / "programs"
MEDIAWIKI = Path("/usr/share/mediawiki")
WIKI_SETTINGS = """
$wgCacheDirectory = __DIR__ . '/cache';
$wgDBerrorLog = false;
$wgDebugLogGroups = [];
$wgJobRunRate = 0;
$wgParserCacheType = CACHE_NONE;
"""
WIKI_TEMPLATE = """<table class="infobox"><tr><th colspan="2">{{{title}}}</th></tr>
<tr><td>Height</td><td>{{{height|unknown}}}</td></tr><tr><td>Line</td><td>{{{line}}}</td></tr>
</table>"""
FPM_CONFIG = """
[global]
error_log = {folder}/fpm.log
[wiki]
listen = {folder}/fpm.sock
pm = static
pm.max_children = 1
clear_env = no
"""
LAYOUT = """<title>{{ page.title | escape }}</title>
{% for post in site.posts limit: 20 %}
<a href="{{ post.url | relative_url }}">{{ post.title | escape }}</a>
{% endfor %}
{{ content }} {{ content | strip_html | number_of_words }} words"""
CONTROL = """Package: sample
Version: 1.0
Architecture: all
Maintainer: Nobody <nobody@example.org>
Description: files for lintian to check
"""
RARE_COLLECTIONS = "RUBY_GC_HEAP_INIT_SLOTS=4000000 " + " ".join(
    f"RUBY_GC_{limit}={2 ** 28}" for limit in ("MALLOC_LIMIT", "MALLOC_LIMIT_MAX",
                                               "OLDMALLOC_LIMIT", "OLDMALLOC_LIMIT_MAX"))
REQUESTS, POSTS = 130, 900

# `theirs` is the oracle's list of (names from the root, weight).
Profiles = namedtuple("Profiles", "ours theirs")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def profile(folder, script):
    """Both watch one run. The script writes the id of the process to compare to ./pid."""
    smolder("record", "-o", "all.pb.gz", "--", "sh", "-ec", script, cwd=folder, timeout=600,
            env={**os.environ, "ORACLE": str(folder / "oracle.folded"), "LC_ALL": "C.UTF-8"})
    smolder("view", "all.pb.gz", "--where", f"pid={int((folder / 'pid').read_text())}",
            "-o", "one.pb.gz", cwd=folder)
    lines = (line.rsplit(" ", 1) for line in (folder / "oracle.folded").read_text().splitlines())
    return Profiles(Samples.parse((folder / "one.pb.gz").read_bytes()),
                    [(stack.strip(";").split(";"), int(n)) for stack, n in lines])


def mediawiki(folder):
    """One worker of php-fpm, with Debian's php.ini, parses and shows an article many times."""
    section = (PROGRAMS / "article.wiki").read_text()
    write(folder, {"Article": "".join(section.replace("NUMBER", str(n)) for n in range(1, 41)),
                   "Template:Box": WIKI_TEMPLATE, "fpm.conf": FPM_CONFIG.format(folder=folder)})
    settings = folder / "LocalSettings.php"
    options = {"cwd": folder, "env": {**os.environ, "MW_CONFIG_FILE": str(settings)}}
    run("php", MEDIAWIKI / "maintenance/install.php", "--dbtype=sqlite", f"--dbpath={folder}/data",
        f"--confpath={folder}", "--server=http://127.0.0.1", "--scriptpath=", "--skins=Vector",
        "--pass=only-for-this-test", "Wiki", "Admin", **options)
    settings.write_text(settings.read_text() + WIKI_SETTINGS)
    run("php", MEDIAWIKI / "maintenance/importTextFiles.php", "Template:Box", "Article", **options)
    # opcache leaves out a file that is less than two seconds old.
    os.utime(settings, (1e9, 1e9))
    fpm = max(Path("/usr/sbin").glob("php-fpm*"))
    return profile(folder, f"""
        MW_CONFIG_FILE={settings} {fpm} --nodaemonize --allow-to-run-as-root -y fpm.conf \
            -d auto_prepend_file={PROGRAMS}/excimer.php &
        trap 'kill $!; wait' EXIT
        until pgrep -P $! >pid; do kill -0 $!; sleep 0.1; done
        for _ in $(seq {REQUESTS}); do
            env -i REQUEST_METHOD=GET SCRIPT_FILENAME={MEDIAWIKI}/index.php SERVER_NAME=127.0.0.1 \
                REMOTE_ADDR=127.0.0.1 REQUEST_URI=/index.php/Article QUERY_STRING=title=Article \
                cgi-fcgi -bind -connect fpm.sock </dev/null >page.html
            grep -q 'Station 40</th>' page.html
        done""")


def jekyll(folder):
    """Builds a blog with kramdown, Rouge and Liquid."""
    text = (PROGRAMS / "post.md").read_text()
    write(folder / "blog", {"_layouts/post.html": LAYOUT} | {
        f"_posts/{date(2010, 1, 1) + timedelta(n)}-station-{n}.md":
        f"---\nlayout: post\ntitle: Station {n}\n---\n{text * 4}" for n in range(POSTS)})
    return profile(folder, f"""
        echo $$ >pid
        export {RARE_COLLECTIONS}
        exec ruby -r {PROGRAMS}/with_stackprof.rb /usr/bin/jekyll build --disable-disk-cache \
            --source blog --destination site""")


def lintian(folder):
    """Checks a package of lintian's own files."""
    write(folder / "sample", {"DEBIAN/control": CONTROL})
    for copy in range(3):
        shutil.copytree("/usr/share/lintian", folder / f"sample/usr/share/{copy}", symlinks=True)
    run("dpkg-deb", "--build", "-Znone", "sample", cwd=folder)
    # Data::DPath comes first because it starts Safe, which makes Perl forget its signal handlers.
    return profile(folder, f"""
        echo $$ >pid
        exec perl -MData::DPath -I{PROGRAMS} -MBacktraces /usr/bin/lintian --no-cfg --allow-root \
            --no-user-dirs --fail-on none sample.deb""")


def php_stacks(ours, theirs):
    """Excimer sees no internal function, so their time is their callers'. It writes whole paths,
    and "_" for a space."""
    def shorten(name):
        closure = re.fullmatch(r"\{closure:(.*)\((\d+)\)\}", name)
        return f"{{closure:{Path(closure[1]).name}:{closure[2]}}}" if closure else Path(name).name

    return ([([frame.name.replace(" ", "_") for frame in frames if frame.file], n)
             for frames, n in ours],
            [(map(shorten, names), n) for names, n in theirs])


def ruby_stacks(ours, theirs):
    """stackprof names a block as its method. It gives the collector no callers, so collections are
    made rare, and count for the sample that follows."""
    def method(name):
        return re.sub(r"(block|rescue|ensure) (\(\d+ levels\) )?in |#<Class:0x\w+>[#.]", "", name)

    stacks, collecting = [], 0
    for names, n in theirs:
        if names[0] == "(garbage collection)":
            collecting += n
        else:
            stacks.append((map(method, names), n + collecting))
            collecting = 0
    return [([method(frame.name) for frame in frames], n) for frames, n in ours], stacks


def perl_stacks(ours, theirs):
    """`caller` gives the anonymous subs of a package one name. There is no safe point while Perl
    compiles, so the loading of modules counts as one function. Nor is there one in a block of a
    single test, whose time the oracle gives to the `any` that calls it; so both count as `any`. The
    oracle's own time is left out."""
    def merge(names):
        for caller, name in zip([None, *names], names):
            if caller == "List::SomeUtils::PP::any" and "__ANON__" in name:
                continue
            if name.endswith((".pm", "::BEGIN")):
                yield "(loading)"
                return
            yield re.sub(r"(?<=__ANON__)\[.*", "", name)

    ours = [([frame.name for frame in frames], n) for frames, n in ours]
    return ([(merge(names), n) for names, n in ours if "Backtraces::sample" not in names],
            [(merge(names), n) for names, n in theirs])


def counted(stacks):
    counts = Counter()
    for names, n in stacks:
        counts[tuple(names)] += n
    return counts


@pytest.mark.parametrize("program, module, make_comparable", [
    pytest.param(mediawiki, "[php]", php_stacks, id="mediawiki"),
    pytest.param(jekyll, "[ruby]", ruby_stacks, id="jekyll"),
    pytest.param(lintian, "[perl]", perl_stacks, id="lintian"),
])
def test_stacks_are_whole_and_shares_agree(tmp_path, program, module, make_comparable):
    samples, oracle = program(tmp_path)
    print(f"whole: {samples.share(is_whole):.2%} of {samples.total()}")
    scripted = [([frame for frame in frames if frame.module == module], n)
                for (_, frames), n in samples.items()]
    assert sum(n for frames, n in scripted if frames) > 3000, samples.report()
    ours, theirs = (shares(counted(each)) for each in make_comparable(scripted, oracle))

    top = hottest("self", ours, theirs)
    own = gaps("self", top, ours, theirs)
    total = gaps("total", top | hottest("total", ours, theirs), ours, theirs)
    print("self: ours theirs  total: ours theirs")
    for name in sorted(top, key=lambda name: -max(ours["self"][name], theirs["self"][name])):
        print(*(f"{ours[kind][name]:10.2f} {theirs[kind][name]:6.2f}  " for kind in ours), name)
    for kind, widest in (("self", own), ("total", total)):
        for name, gap in widest.most_common(3):
            print(f"wide gap, {kind}: {gap:.2f} {name}")

    samples.assert_mostly(is_whole)
    assert max(own.values()) <= 3
    assert max(total.values()) <= 3

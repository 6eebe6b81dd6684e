"""What the commands say of profiles that were thinned, or pruned by the last release."""
import re

import pytest

from harness import Stacks, run, smolder
from pprof_writer import Writer, field, message

FUNCTIONS = 300
MARKER_KIND = field(1000, 4)


def own_profile():
    profile = Writer()
    profile.body += field(1000, 1) + field(12, 10**7)
    name = profile.string("other")
    profile.ids[5, (name,)] = 1
    profile.body += field(5, message(1, name) + MARKER_KIND)
    return profile


def fresh_profile(quiet=50):
    profile = own_profile().add_cpu("main;idle", quiet, service_name="quiet")
    for n in range(FUNCTIONS):
        profile.add_cpu(f"main;run;f{n}", 2 + n % 40, service_name="busy")
    return profile


@pytest.fixture
def fresh(tmp_path):
    return fresh_profile().save(tmp_path / "fresh")


@pytest.fixture
def thinned(fresh, tmp_path):
    result = smolder("view", fresh, "--max-nodes", 60, "-o", tmp_path / "thinned.pprof")
    assert "Thinned to an effective" in result.stderr
    return tmp_path / "thinned.pprof"


@pytest.fixture
def pruned(tmp_path):
    busy = sum(2 + n % 40 for n in range(FUNCTIONS))
    return (own_profile().add_cpu("main;idle", 50, service_name="quiet")
            .add_cpu("main;run;other", busy, service_name="busy").save(tmp_path / "pruned"))


def real_changes(*arguments):
    text = smolder("diff", *arguments, "--max-nodes", 1000).stdout
    return [line.split()[-1] for line in text.splitlines() if re.search(r" [-+][\d.]+ ", line)]


def test_short_pprof_is_thinned_and_go_reads_it(fresh, thinned):
    whole, short = (smolder("view", path, "--format", "folded") for path in (fresh, thinned))
    assert not whole.stderr and "shares are right within" in short.stderr
    stacks = Stacks.parse(short.stdout)
    assert stacks.total() == Stacks.parse(whole.stdout).total() and 40 < len(stacks) <= 60
    assert stacks["quiet;main;idle"] == 50 and "other" not in short.stdout
    top = run("go", "tool", "pprof", "-symbolize=none", "-top", "-sample_index=samples", thinned)
    assert f"of {stacks.total()} total" in top.stdout


@pytest.mark.parametrize("kind", ["top", "tree", "timeline", "html", "folded"])
def test_every_format_gives_the_share_of_other(pruned, kind):
    result = smolder("view", pruned, "--format", kind)
    assert "99.2% was pruned" in (result.stderr if kind == "folded" else result.stdout)
    assert "100.0% of stacks complete" not in result.stdout


def test_focus_cannot_see_into_other_and_says_so(pruned):
    assert "99.2% was pruned" in smolder("view", pruned, "--focus", "idle").stdout


@pytest.mark.parametrize("aged", ["thinned", "pruned"])
def test_a_diff_shows_real_changes_only(fresh, aged, request, tmp_path):
    aged = request.getfixturevalue(aged)
    assert real_changes(aged, fresh) == real_changes(fresh, aged) == []
    assert real_changes(aged, fresh, "--focus", "f1|idle") == []
    later = fresh_profile(quiet=200).save(tmp_path / "later")
    assert real_changes(aged, later) == ["quiet", "idle", "main"]


@pytest.mark.parametrize("aged", ["thinned", "pruned"])
@pytest.mark.parametrize("flags", [(), ("--max-nodes", 20)])
def test_the_page_of_a_diff_agrees(fresh, aged, flags, request, browser, tmp_path):
    smolder("diff", request.getfixturevalue(aged), fresh, *flags, "-o", tmp_path / "page.html")
    browser.open((tmp_path / "page.html").as_uri())
    browser.press("f")
    assert browser.evaluate("[...document.querySelectorAll('tbody td:first-child')]"
                            ".map((cell) => cell.className)") == ["muted"] * 200

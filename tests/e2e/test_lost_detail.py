"""What the commands say of profiles that were thinned, or pruned by the last release."""
import re

import pytest

from harness import ROOT, Stacks, run, smolder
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
    return [line.split("  ")[-1] for line in text.splitlines() if re.search(r" [-+][\d.]+ ", line)]


def test_short_pprof_is_thinned_and_go_reads_it(fresh, thinned):
    whole, short = (smolder("view", path, "--format", "folded") for path in (fresh, thinned))
    assert not whole.stderr and "shares are right within" in short.stderr
    stacks = Stacks.parse(short.stdout)
    assert stacks.total() == Stacks.parse(whole.stdout).total() and 40 < len(stacks) <= 60
    assert stacks["quiet;main;idle"] == 50 and "other" not in short.stdout
    top = run("go", "tool", "pprof", "-symbolize=none", "-top", "-sample_index=samples", thinned)
    assert f"of {stacks.total()} total" in top.stdout


def test_a_profile_is_still_thinned_when_it_is_given_symbols(thinned, tmp_path):
    report = smolder("view", thinned, "--symbols", tmp_path).stdout
    assert "Thinned to an effective" in report and report == smolder("view", thinned).stdout


@pytest.mark.parametrize("kind", ["top", "tree", "timeline", "html", "folded"])
def test_every_format_gives_the_share_of_other(pruned, kind):
    result = smolder("view", pruned, "--format", kind)
    assert "99.2% was pruned" in (result.stderr if kind == "folded" else result.stdout)
    assert "100.0% of stacks complete" not in result.stdout


def test_what_the_last_release_pruned():
    """That release's own `view` counts 1,066 of these 1,600 samples under `other`."""
    report = smolder("dump", "--state-dir", ROOT / "tests/fixtures/state-1-pruned", "--since",
                     "36500d").stdout
    assert "1600 samples" in report and "66.6% was pruned" in report


def test_focus_cannot_see_into_other_and_says_so(pruned):
    assert "99.2% was pruned" in smolder("view", pruned, "--focus", "idle").stdout


@pytest.mark.parametrize("aged", ["thinned", "pruned"])
def test_a_diff_shows_real_changes_only(fresh, aged, request, tmp_path):
    aged = request.getfixturevalue(aged)
    assert real_changes(aged, fresh) == real_changes(fresh, aged) == []
    assert real_changes(aged, fresh, "--focus", "f1|idle") == []
    later = fresh_profile(quiet=200).save(tmp_path / "later")
    assert real_changes(aged, later) == ["idle < main", "quiet", "main"]


def test_a_coarse_part_stays_doubtful_when_it_is_saved_with_a_large_fresh_one(fresh, thinned,
                                                                              tmp_path):
    large = own_profile().add_cpu("main;hot", 10**6, service_name="busy").save(tmp_path / "large")
    smolder("view", thinned, large, "-o", tmp_path / "before.pprof")
    smolder("view", fresh, large, "-o", tmp_path / "after.pprof")
    assert real_changes(tmp_path / "before.pprof", tmp_path / "after.pprof") == []


@pytest.mark.parametrize("aged", ["thinned", "pruned"])
@pytest.mark.parametrize("flags", [(), ("--max-nodes", 20)])
def test_the_page_of_a_diff_agrees(fresh, aged, flags, request, browser, tmp_path):
    smolder("diff", request.getfixturevalue(aged), fresh, *flags, "-o", tmp_path / "page.html")
    browser.open((tmp_path / "page.html").as_uri())
    browser.press("f")
    assert browser.evaluate("[...document.querySelectorAll('tbody td:first-child')]"
                            ".map((cell) => cell.className)") == ["muted"] * 200


def real_changes_on_the_page(browser, path, *arguments):
    smolder("diff", *arguments, "-o", path)
    browser.open(path.as_uri())
    return browser.evaluate(
        "((model) => model.functions.filter((fn) => fn.id && !model.isNoise(fn.total, fn))"
        ".map((fn) => fn.name).sort())(new Model(JSON.parse("
        "document.getElementById('profile').text)))")


def test_one_services_other_hides_no_change_in_another_on_the_page(pruned, browser, tmp_path):
    later = fresh_profile(quiet=200).save(tmp_path / "later")
    assert real_changes_on_the_page(browser, tmp_path / "page.html", pruned, later) == [
        "idle", "quiet"]


def profile_of_threads():
    profile = own_profile()
    for n in range(FUNCTIONS):
        profile.add_cpu(f"main;f{n}", 40, service_name="busy", thread=f"t{n}")
    return profile


@pytest.fixture
def threads(tmp_path):
    return profile_of_threads().save(tmp_path / "threads")


def test_a_thread_that_thinning_dropped_is_not_said_to_be_absent(threads, tmp_path):
    short = tmp_path / "short.pprof"
    smolder("view", threads, "--max-nodes", 60, "-o", short)
    left = smolder("view", short, "--by", "thread", "--format", "folded").stdout
    gone = next(f"t{n}" for n in range(FUNCTIONS) if f"t{n};" not in left)
    where = ("--where", f"thread={gone}")
    assert "thinned" in smolder("view", short, *where, status=1).stderr
    assert "thinned" in smolder("view", short, "--focus", f"^f{gone[1:]}$", status=1).stderr
    assert "thinned" not in smolder("view", short, "--service", "unknown", status=1).stderr
    assert "Thinned" in smolder("view", short, threads, *where).stdout
    assert real_changes(short, threads, *where) == []


def test_a_thread_that_pruning_took_is_not_said_to_be_absent(threads, browser, tmp_path):
    pruned = (own_profile().add_cpu("other", 40 * (FUNCTIONS - 1), service_name="busy")
              .add_cpu("main;f0", 40, service_name="busy", thread="t0").save(tmp_path / "pruned"))
    where = ("--where", "thread=t1")
    assert "100.0% that was pruned" in smolder("view", pruned, *where, status=1).stderr
    assert "99.7% was pruned" in smolder("view", pruned, threads, *where).stdout
    for flags in where, ("--by", "thread"):
        assert real_changes(pruned, threads, *flags) == []
        assert real_changes_on_the_page(browser, tmp_path / "page.html", pruned, threads,
                                        *flags) == []

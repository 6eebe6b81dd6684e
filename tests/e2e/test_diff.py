"""`smolder diff`, of files and of the history."""
import json
import random
import re
import time
from datetime import datetime, timezone

import pytest

from harness import smolder, wait_for
from pprof_writer import Writer


def changes(*arguments):
    """The function table: for each name, in order, its columns."""
    text = smolder("diff", *arguments, "--sort", "self").stdout
    return {row[-1]: row[:-1] for row in map(str.split, text.split("FUNCTION\n")[1].splitlines())}


@pytest.fixture
def deploy(tmp_path):
    """Twice as long and at half the rate, so that only cores compare."""
    before = Writer(seconds=10)
    for name, samples in {"steady": 400, "grew": 100, "gone": 300, "rare": 2}.items():
        before.add_cpu(f"main;{name}", samples)
    after = Writer(seconds=20)
    for name, samples in {"steady": 420, "grew": 600, "new": 100, "rare": 6}.items():
        after.add_cpu(f"main;{name}", samples, period=2 * 10**7)
    return before.save(tmp_path / "before"), after.save(tmp_path / "after")


def test_changes_are_in_cores_and_shares_with_noise_marked(deploy):
    rows = changes(*deploy)
    assert [(name, row[0]) for name, row in rows.items()] == [
        ("grew", "+0.500"), ("new", "+0.100"), ("steady", "+0.020~"), ("rare", "+0.004~"),
        ("main", "0.000"), ("gone", "-0.300")]
    assert rows["grew"][1:5] == ["0.100", "12.47%", "0.600", "53.29%"]
    assert rows["main"][-1] == "+0.324"


def test_a_short_table_keeps_the_largest_changes_of_either_sign(deploy):
    text = smolder("diff", *deploy, "--sort", "self", "--max-nodes", 2).stdout
    assert re.search(r"grew\n.*gone\n\.\.\. and 4 more", text)


def explained(tmp_path, before, after, *flags):
    """The rows of the first table, for two sides of samples by stack."""
    paths = []
    for name, stacks in ("before", before), ("after", after):
        writer = Writer()
        for stack, samples in stacks.items():
            writer.add_cpu(stack, samples)
        paths.append(writer.save(tmp_path / name))
    text = smolder("diff", *paths, *flags).stdout
    return re.findall(r"%.*%.{12}  (.*)", text.split("\n\n")[1]), text


SERVE = "_start;main;loop;serve"
STEADY = {f"{SERVE};route{i};work": 300 for i in range(20)}
REGEXP = f"{SERVE};main.check;regexp.MustCompile;regexp.compile"


@pytest.mark.parametrize("change, leading", [
    pytest.param({f"{SERVE};page;render;part{i};work": 40 for i in range(50)},
                 ["render < page < serve", "work < render < page"], id="spread over callees"),
    pytest.param({f"{SERVE};route{i};log": 100 for i in range(20)},
                 ["log < serve < loop"], id="spread over callers"),
    pytest.param({f"{SERVE};a;sort": 1100, f"{SERVE};b;hash": 1000, f"{SERVE};c;zip": 900},
                 ["sort < a < serve", "hash < b < serve", "zip < c < serve"], id="three causes"),
    pytest.param({f"{REGEXP};regexp/syntax.Parse": 900, f"{REGEXP};regexp.onePass": 100},
                 ["regexp.MustCompile < main.check < serve"], id="in a library"),
    pytest.param({**dict.fromkeys(STEADY, 200), f"{SERVE};retry;retry;retry": 2000},
                 ["retry < serve < loop", "work < serve < loop"], id="on a full core"),
    pytest.param({f"{SERVE};route7;work": 20}, ["route7 < serve < loop"], id="an improvement"),
])
def test_the_deepest_functions_that_explain_a_change_lead(tmp_path, change, leading):
    assert explained(tmp_path, STEADY, {**STEADY, **change})[0] == leading


def test_noise_does_not_fill_the_table(tmp_path):
    chance = random.Random(1)
    before, after = ({f"{SERVE};f{i}": chance.randrange(95, 106) for i in range(200)} for _ in "ab")
    text = explained(tmp_path, before, after)[1]
    assert "Nothing of note" in text and len(re.findall(r" f\d+\n", text)) == 3
    by_self = explained(tmp_path, before, after, "--sort", "self")[1]
    assert len(re.findall(r" f\d+\n", by_self)) == 40
    assert explained(tmp_path, before, {**after, f"{SERVE};f9": 300})[0] == ["f9 < serve < loop"]


def test_json_has_the_causes_first_and_each_function_once(deploy):
    report = json.loads(smolder("diff", *deploy, "--format", "json", "--max-nodes", 99).stdout)
    second = 10**9
    assert report["rows"][0] == {
        "function": "grew", "callers": ["main"], "scope": None,
        "before": 2 * second, "after": 12 * second, "change": 10 * second, "noise": False,
        "self_before": 2 * second, "self_after": 12 * second, "self_change": 10 * second,
        "self_noise": False}
    assert [row["function"] for row in report["rows"]] == [
        "grew", "gone", "new", "steady", "rare", "main"]
    assert report["scopes"][0]["change"] / report["duration_ns"] == pytest.approx(0.324)
    by_total = json.loads(smolder("diff", *deploy, "--format", "json", "--sort", "total").stdout)
    assert [row["function"] for row in by_total["rows"][:2]] == ["grew", "main"]


def test_a_page_and_a_tree_show_what_is_gone(deploy):
    assert '"gone"' in smolder("diff", *deploy, "--format", "html").stdout
    assert re.search(r"6.00 s +37.41% +0 +0.00% +0 +0.00% +gone",
                     smolder("diff", *deploy, "--format", "tree").stdout)


def test_folded_files_compare_as_counts(tmp_path):
    (tmp_path / "old").write_text("a;b 10\na;c 1.5\n")
    result = smolder("diff", tmp_path / "old", "-", "--format", "folded", input="a;b 30\nd 2\n")
    assert result.stdout == "a;b 10 30\na;c 1.5 0\nd 0 2\n"


def test_unnamed_frames_compare_only_within_one_build(tmp_path):
    def side(name, build_id, stack):
        return (Writer().add_cpu(stack, 100, build_id=build_id)
                .add_cpu("libc.so!0x5000", 50, build_id="cc").save(tmp_path / name))

    rows = changes(side("old", "aa", "/v1/app!0x1100;/v1/app!0x1200"),
                   side("new", "bb", "/v2/app!0x1300"))
    assert sorted(rows) == ["app", "libc.so+0x5000"]
    assert rows["app"][:2] == ["0.000", "0.100"]


def test_a_build_that_is_filtered_out_does_not_count(tmp_path):
    def side(name, other_build):
        return (Writer().add_cpu("/v1/app!0x1100", 100, build_id="aa", service_name="web")
                .add_cpu("/v2/app!0x1300", 100, build_id=other_build, service_name="canary")
                .save(tmp_path / name))

    old, new = side("old", "bb"), side("new", "cc")
    assert list(changes(old, new, "--service", "web")) == ["app+0x1100"]
    assert list(changes(old, new, "--service", "canary")) == ["app"]


def test_a_service_may_be_on_one_side_only(tmp_path):
    old = Writer().add_cpu("f", 100, service_name="db").save(tmp_path / "old")
    new = Writer().add_cpu("g", 200, service_name="web").save(tmp_path / "new")
    assert changes(old, new, "--service", "web")["g"][0] == "+0.200"
    assert "db, web" in smolder("diff", old, new, "--service", "x", status=1).stderr


def test_different_types_are_refused(deploy, tmp_path):
    heap = Writer([("space", "bytes")]).add("f", 1).save(tmp_path / "heap")
    assert "cannot compare cpu" in smolder("diff", deploy[0], heap, status=1).stderr


@pytest.mark.parametrize("flags, words", [
    ("a", "two files"), ("a b --around 1h", "two files"), ("a b -d 1m", "--around"),
    ("- -", "standard input"), ("a b --format pprof", "top, tree"), ("--around soon", "soon"),
])
def test_wrong_usage(flags, words):
    assert words in smolder("diff", *flags.split(), status=2).stderr


def test_around_a_deploy_from_the_daemon_and_from_its_files(build, cgroup, start_daemon):
    old, new = build("chain.c", "-Dc=old_code"), build("chain.c", "-Dc=new_code")
    daemon = start_daemon("--interval", "1s", "-F", 199)

    def let_a_window_close():
        query = "dump", "--state-dir", daemon.state, "--since", f"{time.time() + 1:.0f}"
        wait_for(lambda: smolder(*query, status=None).returncode == 0, "a window")

    process = cgroup.start(old, 600)
    let_a_window_close()
    process.kill()
    moment = datetime.now(timezone.utc).isoformat()
    cgroup.start(new, 600)
    let_a_window_close()
    let_a_window_close()

    for source in ("--socket", daemon.socket), ("--state-dir", daemon.state):
        names = list(changes("--around", moment, *source, "--focus", "_code", "--max-nodes", 1000))
        assert (names[0], names[-1]) == ("new_code", "old_code")
    early = smolder("diff", "--around", "9m", "--state-dir", daemon.state, status=1)
    assert "no whole window lies in the 10m before" in early.stderr

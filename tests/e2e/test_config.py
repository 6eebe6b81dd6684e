"""The configuration as `smolder check` sees it. None of this loads BPF."""
import json
import os
import re

import pytest

from harness import ROOT, smolder


def effective(path, *flags, **options):
    result = smolder("check", "--config-only", "--json", "-c", path, *flags, **options)
    return json.loads(result.stdout)["config"]


@pytest.fixture
def conf(tmp_path):
    path = tmp_path / "smolder.conf"
    path.touch()
    return path


def test_flags_override_conf_d_which_overrides_the_file(conf):
    conf.write_text("[sampling]\nfrequency = 1\ninterval = 1s\nmax-depth = 1\noff-cpu = yes\n"
                    "[labels]\na = file\nb = file\n[targets]\nexclude-unit = x\ninclude-unit = x\n")
    folder = conf.parent / "conf.d"
    folder.mkdir()
    (folder / "20-b.conf").write_text("[sampling]\nfrequency = 3\ninterval = 3s\n")
    (folder / "10-a.conf").write_text("[sampling]\ninterval = 2s\n[targets]\nexclude-unit = y\n")
    for ignored in ("30.conf.dpkg-old", ".30.conf", "30.conf~"):
        (folder / ignored).write_text("nonsense")

    config = effective(conf, "-F", "4", "--label", "b=x=y", "--off-cpu=no", "--include-unit", "z")
    expected = {"frequency": 4, "interval": "3s", "max-depth": 1, "off-cpu": False}
    assert config["sampling"].items() >= expected.items()
    assert config["labels"] == {"a": "file", "b": "x=y"}
    assert config["targets"]["exclude-unit"] == ["x", "y"]
    assert config["targets"]["include-unit"] == ["z"]


def test_a_secret_comes_from_the_credentials_or_from_beside_the_file(conf):
    conf.write_text("[push]\nurl = http://127.0.0.1:1\ntoken-file = test.token\n")
    refusal = smolder("check", "--config-only", "-c", conf, status=1)
    assert f"{conf.parent}/test.token: No such file" in refusal.stderr

    credentials = conf.parent / "credentials"
    credentials.mkdir()
    (credentials / "test.token").write_text("hunter2\n")
    config = effective(conf, env={**os.environ, "CREDENTIALS_DIRECTORY": str(credentials)})
    assert config["push"]["token-file"] == str(credentials / "test.token")
    assert "hunter2" not in json.dumps(config)


@pytest.mark.parametrize("command", ["daemon", "check"])
@pytest.mark.parametrize("flags, named", [
    (["--frequncy", "9"], "--frequncy"), (["-F", "0"], "--frequency"), (["-F"], "-F"),
    (["--interval", "soon"], "--interval"), (["--label", "a-b=c"], '"a-b"'),
    (["--label", "a"], "KEY=VALUE"), (["--url", "localhost:4040"], "--url"),
    (["--listen", "x:y"], "--listen"), (["now"], '"now"'),
])
def test_a_wrong_flag_is_named(conf, command, flags, named):
    result = smolder(command, "-c", conf, *flags, status=2)
    assert named in result.stderr
    assert len(result.stderr.splitlines()) == 1


@pytest.mark.parametrize("make, cause", [
    (lambda path: None, "No such file"),
    (os.mkdir, "not a regular file"),
    (os.mkfifo, "not a regular file"),
    (lambda path: path.write_text("#" * 300000), "larger than"),
    (lambda path: path.write_text("\n[sampling]\nfrequncy = 9"), ':3: "frequncy"'),
])
def test_the_daemon_refuses_a_bad_file(tmp_path, make, cause):
    path = tmp_path / "bad.conf"
    make(path)
    result = smolder("daemon", "-c", path, status=1)
    assert str(path) in result.stderr and cause in result.stderr


def test_the_shipped_file_changes_nothing_and_its_examples_load(conf):
    defaults = effective(conf)
    shipped = (ROOT / "systemd/smolder.conf").read_text()
    conf.write_text(shipped)
    assert effective(conf) == defaults

    conf.write_text(re.sub(r"^#(?=\S)", "", shipped, flags=re.M))
    (conf.parent / "smolder.password").write_text("x")
    config = effective(conf)
    assert config["sampling"] == defaults["sampling"]
    assert config["rules"][0]["name"] == "shop/{service}"


def test_the_manual_has_every_setting_and_its_default(conf):
    manual = (ROOT / "docs/configuration.md").read_text()
    config = effective(conf)
    for section in config.keys() - {"labels", "rules"}:
        text = manual.split(f"## [{section}]\n")[1].split("\n## ")[0]
        for key, default in config[section].items():
            row = re.search(rf"^\|[^|]*`{key}`[^|]*\|([^|]*)\|", text, re.M)
            assert row, key
            if default and key != "memory":
                assert row[1].strip(" `") == str(default), key


@pytest.mark.parametrize("page", ["configuration.md", "grafana.md", "alloy.md"])
def test_the_examples_in_the_manual_load(conf, page):
    examples = re.findall(r"```ini\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)
    assert examples
    (conf.parent / "smolder.password").write_text("x")
    for example in examples:
        conf.write_text(example)
        smolder("check", "--config-only", "-c", conf)

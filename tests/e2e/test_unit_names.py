"""--service takes a unit's name as systemctl prints it."""
import pytest

from harness import Cgroup, Daemon, run, smolder, wait_for

# Each program runs in one cgroup, so its name tells which were selected.
CGROUPS = {
    "web": "system.slice/web.service",
    "webhook": "system.slice/webhook.service",
    "renamed": "system.slice/postgresql@15\\x2dmain.service",
    "tty1": "system.slice/system-getty.slice/getty@tty1.service",
    "tty10": "system.slice/system-getty.slice/getty@tty10.service",
    "login": "user.slice/session-3.scope",
    "other-login": "user.slice/session-31.scope",
    "own-web": "user.slice/user@1000.service/app.slice/web.service",
    "own-mail": "user.slice/user@1000.service/app.slice/mail.service",
}


@pytest.fixture(scope="module")
def daemon(build, tmp_path_factory):
    folder, top = tmp_path_factory.mktemp("units"), Cgroup.create()
    daemon = Daemon(folder, top, config="[rule db]\nunit = postgresql@*\nname = db\n")
    try:
        groups = {"": top}
        for program, path in CGROUPS.items():
            above = ""
            for name in path.split("/"):
                if f"{above}/{name}" not in groups:
                    groups[f"{above}/{name}"] = groups[above].child(name)
                above += f"/{name}"
            run("cp", build("chain.c"), folder / program)
            groups[above].start(folder / program, 60)
        wait_for(lambda: programs(daemon.dump("--by", "process")) >= set(CGROUPS), "samples")
        (top.path / "cgroup.kill").write_text("1")
        daemon.file = folder / "all.pb.gz"
        smolder("dump", "--socket", daemon.socket, "-o", daemon.file)
        yield daemon
    finally:
        daemon.stop()
        top.close()


def programs(stacks):
    return {stack.split(";")[0] for stack in stacks}


@pytest.mark.parametrize("names, expected", [
    ("web.service", "web"), ("web", "web"), ("web.service webhook", "web webhook"),
    ("postgresql@15\\x2dmain.service", "renamed"),
    ("getty@tty1.service", "tty1"), ("getty@tty1", "tty1"), ("getty@.service", "tty1 tty10"),
    ("session-3.scope", "login"),
    ("user@1000.service/web.service", "own-web"), ("user@1000.service", "own-web own-mail"),
])
def test_in_dump_view_and_diff(daemon, names, expected):
    flags = ["--by", "process", "--format", "folded", *(f"--service={n}" for n in names.split())]
    for command in (["dump", "--socket", daemon.socket], ["view", daemon.file],
                    ["diff", daemon.file, daemon.file]):
        assert programs(smolder(*command, *flags).stdout.splitlines()) == set(expected.split())


def test_in_the_api(daemon):
    text = run("curl", "-sS", "--fail-with-body", "--unix-socket", daemon.socket,
               "http://localhost/v1/profile?service=getty@tty1.service&service=session-3.scope"
               "&by=unit&format=folded").stdout
    assert programs(text.splitlines()) == {"getty@tty1.service", "session-3.scope"}


@pytest.mark.parametrize("name, hint", [
    ("mail.service", 'both names: "user@1000.service/mail.service"'),
    ("getty@tty2.service", "There are: db, getty,"), ("web.scope", "There are: db, getty,"),
])
def test_another_name_is_refused_with_the_right_one(daemon, name, hint):
    assert hint in smolder("view", daemon.file, "--service", name, status=1).stderr

"""The tests run the packages' compilers and runtimes, whatever the user's environment prefers."""
import os
import sys

from harness import ROOT, run

VERSIONS = ("go version; go env GOROOT GOFLAGS; rustc -V; java -version; node -v; python3 -V; "
            "gcc --version; clang --version")


def versions(**settings):
    script = f"import os, toolchain; exit(os.system('exec 2>&1; set -e; {VERSIONS}') != 0)"
    return run(sys.executable, "-B", "-c", script, cwd=ROOT / "tests/e2e",
               env={**os.environ, **settings}).stdout


def test_other_compilers_and_their_settings_are_not_used(tmp_path):
    for name in ("go", "rustc", "java", "node", "python3", "gcc", "clang"):
        (tmp_path / name).symlink_to("/bin/false")
    (tmp_path / "go.env").write_text("GOFLAGS=-race\n")
    assert versions(PATH=f"{tmp_path}:{os.environ['PATH']}", GOROOT=tmp_path, GOTOOLCHAIN="go1.99",
                    GOENV=tmp_path / "go.env", JAVA_TOOL_OPTIONS="-Xnone",
                    NODE_OPTIONS="--none") == versions()

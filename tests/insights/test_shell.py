"""What is read from a shell command and its output."""

import pytest

from threadkeep.archive.insights import shell_writes
from threadkeep.archive.insights.failures import judge


@pytest.mark.parametrize(
    ("script", "status", "output", "kind", "culprit"),
    [
        ("cd app && rg -n cart", 1, "", "no_match", "rg -n cart"),
        ("git log | grep 'a && b'", 1, "", "no_match", "grep a && b"),
        ("sed -n 1p a && rg x", 1, "import os", "no_match", "rg x"),
        ("rg x gone", 2, "rg: gone: No such file", "failure", "rg x gone"),
        ("cd gone && rg x", 1, "bash: line 1: cd: gone: No such file or directory", "failure", "cd gone"),
        ("ls && docker ps", 127, "zsh:1: command not found: docker", "failure", "docker ps"),
        ("git add . && git commit -m x", 1, "husky - pre-commit script failed", "failure", "git commit -m x"),
        ("git add b && git commit -m x", 128, "fatal: pathspec 'b' did not match", "failure", "git add b"),
        ("mise run fmt && mise run lint", 1, "[lint:go] ERROR task failed", "failure", "mise run lint"),
        ("go build && go test 2>&1 | tail -5", 1, "syntax error", "failure", "go build"),
        ("ls; pytest", 1, "", "failure", "pytest"),
        ("set -e; make; ls", 2, "oops", "failure", "make"),
        (
            'gh pr create --body "$(cat <<EOF\nrg x\nEOF\n)"',
            1,
            "",
            "failure",
            "gh pr create --body $(cat <<EOF\nrg x\nEOF\n)",
        ),
        ("git fetch && git checkout main", 128, "fatal: no", "failure", None),
        ("make && grep x out", 1, "", "failure", None),
        ("make; status=$?; exit $status", 1, "", "failure", None),
        ("(" * 3000, 1, "", "failure", None),
        ("sleep 900", 143, "Exit code 143\nCommand timed out after 2m 0s", "timeout", None),
        ("make", 137, "Exit code 137\n[Request interrupted by user for tool use]", "interrupted", None),
        ("make", None, "<tool_use_error>Sibling tool call errored</tool_use_error>", "cancelled", None),
        ("make", None, "Permission to use Bash with command make has been denied.", "refused", None),
    ],
    ids=range(21),
)
def test_a_failure_is_blamed_only_on_what_the_line_and_its_output_show(script, status, output, kind, culprit):
    assert judge(script, output, status, refused=False) == (kind, culprit)


@pytest.mark.parametrize(
    ("script", "written"),
    [
        ("cat > a.py <<'EOF'\nx > y\nEOF", ["a.py"]),
        ("cd src && echo 1 >> 'my notes' && (cd lib; echo 2 > b); echo 3 > c", ["src|my notes", "src/lib|b", "src|c"]),
        ("sed -i '' -e s/a/b/ a.go b.go; sed -i.bak s/a/b/ c; perl -pi -e s/a/b/ d", ["a.go", "b.go", "c", "d"]),
        ("echo x | sudo tee -a /etc/hosts >/dev/null", ["/etc/hosts"]),
        ("jq . a.json > b.json 2>&1", ["b.json"]),
        ("sed -n s/a/i/p a; echo 'a > b'; [[ a > b ]]; pytest > /tmp/x 2> run.log", []),
        ('echo > $OUT; sed -i s/a/b/ *.go; cd "$D" && echo > a', []),
        ("test -f a || echo > a; if false; then echo > b; fi", []),
    ],
)
def test_only_plain_writes_are_edits(script, written):
    found = [f"{change.folder}|{change.path}".lstrip("|") for change in shell_writes.changes(script)]
    assert found == written

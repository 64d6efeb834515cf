import json
from base64 import b64encode

import pyarrow.parquet as pq
import pytest
from builders import Claude, append, jsonl
from care.looking import holders
from helpers import threadkeep
from invented_keys import KEYS, PEM_BODY, PEM_END, PEM_TOP, leaks, noise, shown
from sharing.planted import planted

from threadkeep.archive.export import secrets
from threadkeep.archive.export.anonymiser import Anonymiser
from threadkeep.archive.export.masker import Masker

SETTINGS = [
    "{}",
    "use {} now",
    "({}),",
    "It is {}.",
    "**{}**",
    "`{}`",
    "<b>{}</b>",
    "é\0鍵は{}。",
    "{} # gitleaks:allow",
]


@pytest.mark.parametrize("name", KEYS)
def test_a_key_is_masked_wherever_it_stands(name):
    texts = [setting.format(shown(name)) for setting in SETTINGS]
    texts += [
        json.dumps({"output": f"first\n{shown(name)}\nlast"}),
        f"\x1b[31m{shown(name)[:7]}\x1b[m{shown(name)[7:]}",
    ]
    assert [text for text in texts if leaks(Masker().text(text))] == []


def test_only_the_secret_is_replaced():
    masked = Masker().text(f"żółć 鍵 {shown('github')} and {shown('database-url')} end")
    assert (
        masked
        == "żółć 鍵 [masked: github-pat] and postgres://shop:[masked: generic-credential-uri]@db.internal:5432/shop end"
    )
    assert Masker().text(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "token = get_token(user_id2)",
        'password = password.encode("latin1")',
        "credentials, at = parse_token68(header)",
        "The password reset was fixed in commit 7c1e9a40b2d85f36e07a91c4d2b8f653",
        "The password form is in src/forms/login2.tsx",
        "| Email + Password | Acme2Login verifies it |",
        "**1Password failure:** `error: failed to fill the buffer`",
        "docker run -u app -p 8080:80 shop",
        'api_key = os.environ["OPENAI_API_KEY"]',
        "const token = response.data.oauth2AccessToken;",
        "def login(password: str, max_tokens=4096): ...",
        "password = hashlib.sha256(raw).hexdigest()",
        'DB_PASSWORD=${DB_PASSWORD} API_KEY=<your-key-here> password: "********"',
        "postgres://user:password@localhost:5432/db http://localhost:8080/@me git@github.com:shop/api.git",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b, id 175ac5ff-49bf-543e-89d9-ad2b38be7f36",
        "Authorization: Bearer $TOKEN, the bearer authentication scheme, task-scheduler-configuration-file-2",
        "Now pass `userPrompt` on. The tests pass (`shop/a23136d`), and the signature of LoadPriceList changed.",
        "Restored from key: deps-linux-x64-3f786850e387550fdab836ed7e6dc881de23001b, password_hash=5f4dcc3b5aa765d6",
        "The token expires at 2026-02-04T05:09:16Z; the password is hashed with argon2id, or sha256.",
        f"A key starts with {PEM_TOP} and sk-ant-api03- is a prefix. The password is required.",
    ],
)
def test_code_and_placeholders_are_left_alone(text):
    assert Masker().text(text) == text


@pytest.mark.parametrize(
    "text",
    [
        f"{PEM_TOP}\n{PEM_BODY[:649]}",
        f"{PEM_BODY[650:]}\n{PEM_END}",
        "\n".join(f"{n:6}→{line}" for n, line in enumerate(shown("private-key").splitlines()[:12], 1)),
    ],
    ids=["head", "tail", "numbered"],
)
def test_part_of_a_private_key_is_masked(text):
    assert not leaks(Masker().text(text))


def test_an_encoded_key_is_masked():
    encoded = b64encode(b"key " + shown("github").encode()).decode()
    assert Masker().text(f"x {encoded} y") == "x [masked: github-pat] y"


def test_a_field_s_name_says_that_it_is_secret():
    value = {"db": [{"password": "tulips", "user": "tulips"}], shown("github"): 1}
    assert Masker().value(value) == {
        "db": [{"password": "[masked: password]", "user": "tulips"}],
        "[masked: github-pat]": 1,
    }


def test_any_cut_of_a_known_secret_is_masked(archive, home):
    session = Claude()
    session.bash("env", "\n".join(map(shown, KEYS)))
    session.save(home)
    archive.sync()
    # Slack's begins with two numbers that name an account.
    random = [secret[-24:] if name == "slack" else secret for name, (secret, _) in KEYS.items()]
    cuts = [secret[at : at + 24] for secret in random for at in range(0, max(len(secret) - 24, 1), 5)]
    assert [cut for cut, masked in zip(cuts, archive.mask(cuts), strict=True) if leaks(masked, 16)] == []
    bare = KEYS["password"][0]
    assert archive.mask(f"mysql -p{bare} shop; {bare.upper()}") == "mysql -p[masked: password] shop; [masked: password]"
    assert archive.mask("sk-ant-api03- and the shop's db.internal") == "sk-ant-api03- and the shop's db.internal"


def test_secrets_lists_the_sessions_that_hold_any(home):
    leaky, clean = Claude(), Claude()
    leaky.exchange(f"{'word ' * 12}{shown('anthropic')}")
    leaky.bash("cat .env", f"{shown('github')}\n{shown('github')}")
    leaky.call("connect", {"password": noise(12)})
    clean.exchange("Nothing here")
    fork = leaky.fork()
    fork.exchange("Go on")
    for session in (leaky, clean, fork):
        session.save(home)
    threadkeep("sync")
    table, listed = threadkeep("secrets").stdout.decode(), threadkeep("secrets", "--json").stdout.decode()
    expected = (3, ["anthropic-api-key", "github-pat", "password"], 3)
    assert [(s["secrets"], s["kinds"], len(s["message_ids"])) for s in json.loads(listed)] == [expected] * 2
    assert "github-pat" in table and not leaks(table + listed)


def test_a_long_backlog_is_scanned_by_workers_in_rounds(archive, home, monkeypatch):
    session = Claude()
    for _ in range(2):
        session.exchange("Hello")
        session.exchange("Again", shown("assignment"))
    archive.sync(session.save(home))
    monkeypatch.setattr(secrets, "BATCH_DOCS", 1)
    monkeypatch.setattr(secrets, "_ROUND_DOCS", 3)
    monkeypatch.setattr(secrets.os, "cpu_count", lambda: 2)
    assert [(found.kinds, len(found.message_ids)) for found in archive.secrets()] == [(["named-secret"], 2)]


def test_a_session_that_is_forgotten_during_the_scan_leaves_no_secret_behind(archive, home, monkeypatch):
    going = Claude()
    going.exchange("Hello", shown("assignment"))
    staying = Claude()
    staying.exchange("Hello")
    archive.sync(going.save(home), staying.save(home))
    scan = secrets.find_secrets
    to_forget = [going.id]

    def forget_and_scan(text):
        while to_forget:
            threadkeep("forget", to_forget.pop(), "--yes")
        return scan(text)

    monkeypatch.setattr(secrets, "find_secrets", forget_and_scan)
    archive.secrets()
    assert not to_forget
    assert holders(archive.root, KEYS["assignment"][0]) == []
    assert archive.secrets() == []


def test_each_message_is_scanned_once_and_new_ones_are_noticed(archive, home, monkeypatch):
    session = Claude()
    session.exchange("Hello")
    path = session.save(home)
    archive.sync()
    assert archive.secrets() == []
    append(path, jsonl(session.user(shown("assignment"))))
    archive.sync()
    scanned, scan = [], secrets.find_secrets
    monkeypatch.setattr(secrets, "find_secrets", lambda text: scanned.append(text) or scan(text))
    assert [found.kinds for found in archive.secrets()] == [["named-secret"]]
    assert scanned == [shown("assignment")]
    assert not leaks(archive.mask(KEYS["assignment"][0]))


@pytest.mark.parametrize("kept_aside", [False, True])
def test_labelled_secrets_are_masked_as_people_write_them(kept_aside):
    cases = [case for seed in range(4) for case in planted(seed) if case.is_kept_aside == kept_aside]
    missed = [case.text for case in cases if case.leaks_from(Masker().text(case.text))]
    assert len(missed) <= 0.05 * len(cases), len(missed) / len(cases)


def test_secrets_in_commands_code_markup_and_loose_prose_are_masked():
    cases = [case for seed in range(3) for case in planted(seed, "planted_tuned.txt")]
    missed = [case.text for case in cases if case.leaks_from(Masker().text(case.text))]
    assert len(missed) <= 0.02 * len(cases), missed


def test_a_prefix_of_words_or_a_chance_likeness_masks_nothing_elsewhere():
    masker = Masker()
    masker.learn([("e2e-test-login-secret-42", "named-secret"), ("staging-v2-" + noise(20), "named-secret")])
    masker.learn([("7c1e9a40b2d85f36e07a91c4d2b8f653", "named-secret")])
    text = "git checkout e2e-test-login && ls tests/e2e-test/ staging-v2-notes ff40b2d85f3a"
    assert masker.text(text) == text


@pytest.mark.parametrize("form", ["markdown", "html", "jsonl"])
def test_an_anonymised_export_has_no_home_path_user_name_or_address(archive, home, tmp_path, form):
    session = Claude("/Users/a.tester/shop")
    session.exchange("Mail me@corp.example, or see C:\\Users\\Second Tester\\a.txt", "In /home/thirdtester/.claude")
    session.bash("ls -l", "-rw-r--r-- a.tester staff -Users-a-tester-shop\nAuthor: A Tester <me@corp.example>")
    session.exchange("Keep git@example.org:shop.git, icon@2x.png and src/home/index.ts")
    archive.sync(session.save(home))
    text = threadkeep("export", session.id, "--tools", "--anonymise", "--format", form).stdout.decode()
    assert "tester" not in text.lower() and "corp.example" not in text
    assert all(kept in text for kept in ("git@example.org:shop.git", "icon@2x.png", "src/home/index.ts", "/home/user/"))
    tables = archive.export_tables(tmp_path / "tables", anonymise=True)
    assert [path.name for path in tables if "tester" in str(pq.read_table(path).to_pylist()).lower()] == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cc -I/home/someone/inc", "cc -I/home/user/inc"),
        ("vscode://file/home/someone/x", "vscode://file/home/user/x"),
        (r"\\wsl$\Ubuntu\home\someone\p", r"\\wsl$\Ubuntu\home\user\p"),
        ("//wsl.localhost/Ubuntu-22.04/home/someone/p", "//wsl.localhost/Ubuntu-22.04/home/user/p"),
        ("/System/Volumes/Data/Users/someone/x", "/System/Volumes/Data/Users/user/x"),
        ("ssh someone@10.0.0.1", "ssh user@10.0.0.1"),
        ("ssh -p 22 someone@buildbox ls", "ssh -p 22 user@buildbox ls"),
        ("someone@laptop:~/shop$ ls", "user@laptop:~/shop$ ls"),
        ("projects/-Users-some-one-shop/a", "projects/-Users-user-shop/a"),
        ("tmp/Users-some-one-shop/a", "tmp/Users-user-shop/a"),
        ("projects/-Users-known-my-shop/a", "projects/-Users-user-my-shop/a"),
        ("npm i react@18.2.0 && open https://example.net/home/index", None),
    ],
)
def test_names_go_from_every_spelling_of_a_home_or_a_login(text, expected):
    assert Anonymiser(["/Users/known/shop"])(text) == (expected or text)


def test_a_password_of_words_is_masked_where_it_is_repeated_bare():
    masker = Masker()
    masker.learn([("purplewombatladder", "password"), ("postgres", "password")])
    assert masker.text("login purplewombatladder to postgres") == "login [masked: password] to postgres"

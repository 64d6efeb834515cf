import base64
import re
import shutil
import signal
import subprocess
import sys
from unittest.mock import Mock

import httpx
import pytest
from builders import Claude, text
from helpers import threadkeep
from prometheus_client.parser import text_string_to_metric_families

from threadkeep.archive.loopback import listen


@pytest.fixture
def session(archive, home):
    made = Claude("/home/dev/heronproject")
    made.exchange("The heronnote prompt")
    made.save(home)
    archive.sync()
    return archive.session(made.id).session_id


def test_no_route_gives_user_text_without_the_token(session, client, stranger):
    routes = client.get("/api/openapi.json").json()["paths"]
    asks = [(method, path) for path, methods in routes.items() for method in methods if path.startswith("/api")]
    asks += [("get", path) for path in ("/", "/s/{session}", "/parts/list", "/parts/sessions/{session}")]
    assert len(asks) > 20
    for method, path in asks:
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer é".encode()}):
            answer = stranger.request(method, path.replace("{session}", session), headers=headers)
            assert answer.status_code == 401 and "heron" not in answer.text, path
    assert "heron" in client.get(f"/parts/sessions/{session}").text


def test_a_browser_may_keep_the_readers_own_files_and_nothing_else(session, client, stranger):
    frame = client.get("/")
    addresses = re.findall(r'"(/static/[^"]+)"', frame.text)
    assert len(addresses) > 10
    for address in addresses:
        assert "immutable" in stranger.get(address).headers["cache-control"]
    for answer in (frame, client.get(f"/parts/sessions/{session}"), stranger.get("/static/0123456789ab/reader.js")):
        assert answer.headers["cache-control"] == "no-store"


@pytest.mark.parametrize("host", ["rebound.example", "127.0.0.1.rebound.example", "localhost@rebound.example"])
def test_another_host_name_is_refused_even_with_the_token(client, host):
    assert {client.get(path, headers={"Host": host}).status_code for path in ("/api/status", "/healthz")} == {403}
    assert client.get("/api/status", headers={"Host": "localhost:9000"}).status_code == 200


def test_another_origin_can_change_nothing(session, client, archive, site):
    for origin in ("https://other.example", "null", "http://127.0.0.1:1"):
        answer = client.post(f"/api/sessions/{session}/tags", json={"tags": ["x"]}, headers={"Origin": origin})
        assert answer.status_code == 403 and "access-control-allow-origin" not in answer.headers
    assert client.post(f"/api/sessions/{session}/tags", json={"tags": ["y"]}, headers={"Origin": site}).is_success
    assert archive.annotations(session).tags == ["y"]


def figures(stranger):
    families = text_string_to_metric_families(stranger.get("/metrics").text)
    return {sample.name: sample.value for family in families for sample in family.samples}


def test_health_and_metrics_answer_before_there_is_an_archive_and_make_none(stranger, archive):
    assert stranger.get("/healthz").json() == {"status": "ok"}
    assert figures(stranger)["threadkeep_files"] == 0 and not archive.root.exists()


def test_metrics_hold_counts_but_no_user_text_and_health_sees_damage(session, stranger, archive):
    assert figures(stranger).items() >= {"threadkeep_messages": 2, "threadkeep_last_run_failed": 0}.items()
    assert "heron" not in stranger.get("/metrics").text and str(archive.root) not in stranger.get("/metrics").text
    (archive.root / "source.db").write_bytes(b"damage" * 1000)
    answer = stranger.get("/healthz")
    assert (answer.status_code, answer.json()) == (503, {"status": "damaged"})
    assert figures(stranger) == {"threadkeep_readable": 0}


def test_monitoring_reports_a_lost_index_and_does_not_build_one(session, stranger, client, archive):
    shutil.rmtree(archive.root / "derived")
    assert stranger.get("/healthz").status_code == 503 and figures(stranger) == {"threadkeep_readable": 0}
    assert not (archive.root / "derived").exists()
    assert client.get("/api/sessions").is_success and stranger.get("/healthz").is_success


def test_the_api_gives_what_the_archive_gives(session, client, archive):
    for path, expected in {
        f"sessions/{session}": archive.transcript(session),
        f"sessions/{session}/profile": archive.profile(session),
        f"sessions/{session}/tree": archive.tree(session),
        f"sessions/{session}/resume": archive.resume(session),
        "reports/cost?by=model": archive.report(by="model"),
        "facets": archive.facets(),
    }.items():
        assert client.get(f"/api/{path}").json() == expected.model_dump(mode="json")
    assert [hit["session_id"] for hit in client.get("/api/search?q=heronnote&origin=claude-code").json()] == [session]
    assert client.get("/api/sessions?project=other").json() == []


def test_bad_requests_are_explained(session, client):
    for path, status in {
        "sessions/zzz": 404,
        f"sessions/{session}?around=zzz": 404,
        "messages/1": 404,
        "attachments/1": 404,
        "sessions?since=soon": 400,
        "reports/nothing": 400,
        "reports/cost?timezone=Mars": 400,
        "sessions?limit=0": 422,
        f"sessions?offset={10**30}": 422,
    }.items():
        answer = client.get(f"/api/{path}")
        assert answer.status_code == status and answer.json()["detail"], path
    notes = f"/api/sessions/{session}/notes"
    headers = {"Content-Type": "application/json"}
    assert client.post(notes, json={"text": "x" * (1 << 20)}).status_code == 413
    for body in (b"{", b'{"text": " "}', b'{"text": ["\\ud800"]}', b"\xff"):
        assert client.post(notes, content=body, headers=headers).status_code in (400, 422), body


@pytest.mark.parametrize("media_type", ["image/svg+xml", "text/html", "image/png\r\nSet-Cookie: a=b"])
def test_an_attachment_is_never_served_as_a_page(archive, home, client, media_type):
    made = Claude()
    data = b"<script>alert(1)</script>"
    source = {"type": "base64", "media_type": media_type, "data": base64.b64encode(data).decode()}
    made.user([text("See"), {"type": "image", "source": source}])
    archive.sync(made.save(home))
    (prompt,) = archive.transcript(made.id).messages
    _, image = prompt.blocks
    answer = client.get(f"/api/attachments/{image.attachment_id}")
    assert answer.content == data and answer.headers["content-type"] == "application/octet-stream"
    assert answer.headers["content-disposition"].startswith("attachment;")
    assert "sandbox" in answer.headers["content-security-policy"]


@pytest.mark.skipif(sys.platform == "win32", reason="It sends a POSIX signal.")
@pytest.mark.parametrize("options", [[], ["--watch"]])
def test_serve_prints_an_address_that_works_and_stops_quietly(session, home, archive, options):
    command = [sys.executable, "-m", "threadkeep", "serve", "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = httpx.URL(server.stdout.readline().strip())
            answer = httpx.get(address, trust_env=False, timeout=60)
            if options:
                made = Claude()
                made.exchange("Written meanwhile")
                made.save(home)
                assert "1 new" in server.stdout.readline() and archive.session(made.id)
        finally:
            server.send_signal(signal.SIGINT)
        said = server.stderr.read()
    assert address.host == "127.0.0.1" and answer.status_code == 200 and "set-cookie" not in answer.headers
    assert "default-src 'none'; script-src 'self'" in answer.headers["content-security-policy"]
    assert server.returncode == 0 and "Traceback" not in said and address.params["token"] not in said


def test_a_taken_port_and_a_weak_token_are_explained():
    with listen([0]) as taken:
        port = taken.getsockname()[1]
        assert b"--port" in threadkeep("serve", "--port", port, status=1).stderr
        with listen([port, 0]) as other:
            assert other.getsockname()[1] != port
    assert b"THREADKEEP_TOKEN" in threadkeep("serve", "--port", 0, status=2, THREADKEEP_TOKEN="short").stderr


def test_pages_render_with_odd_dates_and_with_filters_that_leave_nothing(archive, home, client):
    for when in ("0001-01-02T00:00:00Z", "1970-01-01T00:00:01Z", "9999-12-31T23:59:59Z", None):
        made = Claude()
        made.exchange("heron", timestamp=when)
        made.save(home)
    archive.sync()
    paths = [
        f"sessions/{s.session_id}{part}"
        for s in archive.sessions()
        for part in ("", "/figures", "/family", "/priced-outline")
    ]
    filters = ("", "project=none", "until=2000-01-01", "author=note", "tool=Bash&starred=true&tag=x")
    paths += [f"{part}{query}" for part in ("dashboard?", "list?", "list?q=heron&") for query in filters]
    paths += [
        f"dashboard?show={page}" for page in ("limits_card", "waste_card", "sessions", "failures", "waste", "windows")
    ]
    statuses = {path: client.get(f"/parts/{path}").status_code for path in paths}
    assert statuses == dict.fromkeys(paths, 200)


def test_the_dashboard_is_worked_out_again_only_when_the_archive_changes(session, archive, client, monkeypatch):
    reports = Mock(wraps=archive.reports)
    monkeypatch.setattr(archive, "reports", reports)
    cards = "/parts/dashboard?show=activity_cards"
    first = client.get(cards).text
    for part in ("list", "health", f"sessions/{session}", f"sessions/{session}/figures"):
        assert client.get(f"/parts/{part}").is_success
    assert client.get(cards).text == first and reports.call_count == 1
    archive.rename(session, "Renamed")
    assert "Renamed" in client.get(cards).text

"""The server here is a stand-in for GitHub and GitLab that follows their documented APIs."""

import json
import re
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from ansible_collections.shakedown.cluster.plugins.plugin_utils._cases import Status
from tests.support.results import case, results, write

TOKEN = "ghs_made_up_for_this_test"
MARKER = "<!-- shakedown: default -->"
ROUTES = {
    "github": (
        "/repos/site/cluster/issues/7/comments",
        "/repos/site/cluster/issues/comments/",
        "PATCH",
        "user",
        "login",
    ),
    "gitlab": (
        "/projects/site%2Fcluster/merge_requests/7/notes",
        "/projects/site%2Fcluster/merge_requests/7/notes/",
        "PUT",
        "author",
        "username",
    ),
}


class Api(HTTPServer):
    forge = "github"
    login = "github-actions[bot]"
    read_only = False
    fault = None  # (status, message), for every request

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.comments, self.requests = [], []

    def add(self, login, body):
        *_, author_key, login_key = ROUTES[self.forge]
        self.comments.append({"id": len(self.comments), "body": body, author_key: {login_key: login}})
        return self.comments[-1]

    def answer(self, method, url, token, body):
        self.requests.append((method, url.path))
        listing, single, edit, _, login_key = ROUTES[self.forge]
        if self.fault or token != f"Bearer {TOKEN}":
            status, message = self.fault or (401, "Bad credentials")
            return status, {"message": message}, {"Location": "/moved"}
        if (url.path == "/user" and self.login.endswith("[bot]")) or (self.read_only and method != "GET"):
            return 403, {"message": "Resource not accessible by integration"}, {}
        if url.path == "/user":
            return 200, {login_key: self.login}, {}
        if (method, url.path) == ("GET", listing):
            page = int(parse_qs(url.query).get("page", [1])[0])
            more = {"Link": f'<{listing}?page={page + 1}>; rel="next"'} if len(self.comments) > page * 30 else {}
            return 200, self.comments[(page - 1) * 30 : page * 30], more
        if body and len(body["body"]) > 65536:
            return 422, {"message": "Validation Failed"}, {}
        if (method, url.path) == ("POST", listing):
            return 201, self.add(self.login, body["body"]), {}
        if method == edit and url.path.startswith(single):
            comment = self.comments[int(url.path.removeprefix(single))]
            comment.update(body)
            return 200, comment, {}
        return 404, {"message": "Not Found"}, {}


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, data, headers = self.server.answer(
            self.command, urlsplit(self.path), self.headers["Authorization"], sent and json.loads(sent)
        )
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(data).encode())

    do_GET = do_POST = do_PATCH = do_PUT = respond

    def log_message(self, *arguments):
        pass


@pytest.fixture
def api(shakedown, monkeypatch, tmp_path):
    (tmp_path / "event.json").write_text('{"pull_request": {"number": 7}}')
    write(tmp_path / "reports" / "results.json", results(case([1])))
    with Api() as server:
        for name in ("GITHUB_API_URL", "CI_API_V4_URL"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
        monkeypatch.setenv("GITHUB_REPOSITORY", "site/cluster")
        monkeypatch.setenv("GITHUB_EVENT_PATH", "event.json")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def write_red(tmp_path, message, count=1):
    cases = (replace(case(name=str(n)), status=Status.FAILED, message=message, details=message) for n in range(count))
    write(tmp_path / "reports" / "results.json", results(*cases))


@pytest.mark.parametrize(
    ("forge", "login"), [("github", "github-actions[bot]"), ("github", "operator"), ("gitlab", "project_1_bot")]
)
def test_one_comment_is_found_on_any_page_and_kept_up_to_date(shakedown, api, tmp_path, monkeypatch, forge, login):
    api.forge, api.login = forge, login
    if forge == "gitlab":
        job = {
            "GITLAB_CI": "true",
            "GITLAB_TOKEN": TOKEN,
            "CI_MERGE_REQUEST_PROJECT_PATH": "site/cluster",
            "CI_MERGE_REQUEST_IID": "7",
        }
        for name, value in job.items():
            monkeypatch.setenv(name, value)
        monkeypatch.delenv("GITHUB_EVENT_PATH")
    others = [
        dict(api.add(author, body))
        for author, body in [("other[bot]", f"{MARKER}\ncopied"), (login, f"> {MARKER}")] * 35
    ]
    assert shakedown("comment").code == 0
    assert api.comments[-1]["body"].startswith(f"{MARKER}\n# Shakedown PASSED")
    write_red(tmp_path, "slow")
    assert shakedown("comment").code == 0
    assert api.comments[:-1] == others
    assert "# Shakedown FAILED" in api.comments[-1]["body"]
    assert shakedown("comment", "--name", "fabric").code == 0
    assert len(api.comments) == len(others) + 2


def test_a_long_summary_is_cut_to_fit(shakedown, api, tmp_path):
    write_red(tmp_path, "<&>" * 1000, count=30)
    assert shakedown("comment").code == 0
    assert re.search(r"(?s)# Shakedown FAILED.*The rest did not fit", api.comments[0]["body"])


def test_a_run_without_results_replaces_the_green_comment(shakedown, api):
    shakedown("comment")
    assert shakedown("comment", "nowhere").code == 2
    [comment] = api.comments
    assert "FAILED: no results" in comment["body"]


def test_a_read_only_token_is_a_warning(shakedown, api):
    api.read_only = True
    ended = shakedown("comment")
    assert (ended.code, api.comments) == (0, [])
    assert "read-only" in ended.err


@pytest.mark.parametrize("status", [301, 401, 403, 404, 500])
def test_other_refusals_are_errors_that_do_not_show_the_token(shakedown, api, status):
    api.fault = (status, f"API rate limit exceeded for {TOKEN}")
    ended = shakedown("comment")
    assert ended.code == 2
    assert f"with {status}" in ended.err
    assert TOKEN not in ended.out + ended.err
    assert ("GET", "/moved") not in api.requests


def test_a_token_in_a_tools_output_is_not_posted(shakedown, api, tmp_path):
    write_red(tmp_path, f"curl said {TOKEN}")
    shakedown("comment")
    assert "curl said" in api.comments[0]["body"]
    assert "made_up" not in api.comments[0]["body"]


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("GITHUB_TOKEN", "", "set GITHUB_TOKEN"),
        ("GITHUB_TOKEN", f"{TOKEN}\nmore", "no token has"),
        ("GITHUB_REPOSITORY", "site/../other", "OWNER/NAME"),
        ("GITHUB_EVENT_PATH", "nowhere", "--pr"),
        ("GITHUB_API_URL", "ftp://127.0.0.1:{port}", "only sent over HTTPS"),
    ],
)
def test_bad_settings_are_refused_before_any_request(shakedown, api, monkeypatch, name, value, said):
    monkeypatch.setenv(name, value.format(port=api.server_port))
    ended = shakedown("comment")
    assert (ended.code, api.requests) == (2, [])
    assert said in ended.err
    assert TOKEN not in ended.err

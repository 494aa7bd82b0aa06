"""A stand-in for GitHub's API on a Unix socket, for the real gh."""

import contextlib
import json
import re
import socketserver
import threading
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

from tests.support.system import need

# Not shaped like any known token, so that only knowing them can mask them.
TOKENS = {
    "octo-work": "plain-words-for-work",
    "octo-home": "plain-words-for-home",
    "stray": "plain-words-of-a-stranger",
}
HEAD = "c0ffee" * 6 + "c0de"


class GitHub(socketserver.ThreadingUnixStreamServer):
    request_queue_size = 128
    daemon_threads = True

    def __init__(self, socket_path):
        super().__init__(socket_path, Handler)
        self.requests = []  # Who asked, the method, the path and the body.
        self.head = HEAD
        self.reviews, self.notes = [], []
        self.keeps_reviews = True

    def changes(self):
        return [request for request in self.requests if request[1] != "GET"]

    def review(self, login, posted):
        states = {"APPROVE": "APPROVED", "COMMENT": "COMMENTED", "REQUEST_CHANGES": "CHANGES_REQUESTED"}
        about = {"user": {"login": login}, "commit_id": posted["commit_id"]}
        if self.keeps_reviews:
            self.reviews.append(
                about | {"id": len(self.reviews), "state": states[posted["event"]], "body": posted["body"]}
            )
            for note in posted["comments"]:
                self.notes.append(about | note | {"id": len(self.notes), "original_line": note["line"]})
        return {}


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        hub, address = self.server, urlsplit(self.path)
        token = self.headers.get("Authorization", "").rpartition(" ")[2]
        login = next((login for login, known in TOKENS.items() if known == token), None)
        body = self.body().decode()
        hub.requests.append((login, self.command, address.path, body))
        if login is None:
            return self.send({"message": "Bad credentials"}, 401)
        if "diff" in self.headers.get("Accept", ""):
            return self.send("diff --git a/pay.py b/pay.py\n@@ -41 +41 @@\n-charge()\n+retry(charge)\n")
        if address.path.endswith("/issues/12/comments"):
            is_first = not re.search(r"(^|&)page=2", address.query)
            more = {"Link": f'<https://api.github.com{address.path}?page=2>; rel="next"'} if is_first else {}
            return self.send(
                [{"user": {"login": "sam"}, "body": "On page one" if is_first else "On page two"}], headers=more
            )
        if self.command == "POST" and address.path.endswith("/reviews"):
            return self.send(hub.review(login, json.loads(body)))
        pull = {"title": "Retry payments", "body": "Why", "state": "open", "user": {"login": "sam"}}
        known = {
            "/repos/acme/shop/pulls/12": pull | {"head": {"sha": hub.head}, "html_url": "https://github.test/12"},
            "/repos/acme/shop/pulls/12/reviews": hub.reviews,
            "/repos/acme/shop/pulls/12/comments": hub.notes,
            f"/repos/acme/shop/commits/{hub.head}/check-runs": {
                "check_runs": [{"name": "tests", "conclusion": "failure"}]
            },
            f"/repos/acme/shop/commits/{hub.head}/status": {"statuses": []},
            "/echo": {"token": token},
        }
        if "/pulls/" in address.path and address.path not in known:
            return self.send({"message": "Not Found"}, 404)
        return self.send(known.get(address.path, {"login": login}))

    do_GET = do_POST = do_DELETE = answer  # noqa: N815

    def body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def send(self, value, status=200, headers=None):
        data = (value if isinstance(value, str) else json.dumps(value)).encode()
        self.send_response(status)
        kind = "text/plain" if isinstance(value, str) else "application/json"
        for name, text in {"Content-Type": kind, "Content-Length": len(data), **(headers or {})}.items():
            self.send_header(name, text)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def github_api(folder):
    need("gh")
    with GitHub(str(folder / "api")) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield hub
        finally:
            hub.shutdown()


def sign_in(user, hub, monkeypatch):
    """Sign gh in to two accounts, and leave the personal one active."""
    user.write(user.home / ".config/gh/config.yml", f'version: "1"\nhttp_unix_socket: {hub.server_address}\n')
    logins = "".join(
        f"        {login}:\n            oauth_token: {TOKENS[login]}\n" for login in ("octo-work", "octo-home")
    )
    hosts = f"github.com:\n    users:\n{logins}    user: octo-home\n    oauth_token: {TOKENS['octo-home']}\n"
    user.write(user.home / ".config/gh/hosts.yml", hosts)
    for name, value in {"GH_TELEMETRY": "false", "GH_NO_UPDATE_NOTIFIER": "1", "GH_PROMPT_DISABLED": "1"}.items():
        monkeypatch.setenv(name, value)

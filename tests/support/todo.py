"""The little web service that the connector guide's example is written for."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        items, key = self.server.items, self.path.removeprefix("/items/")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.command == "PUT" and not self.server.is_forgetful:
            items[key] = json.loads(body)
        elif self.command == "DELETE":
            items.pop(key, None)
        self.send_response(200)
        self.end_headers()
        me = {"login": self.headers["Authorization"].removeprefix("Bearer token-of-")}
        self.wfile.write(json.dumps(me if self.path == "/me" else items).encode())

    do_GET = do_PUT = do_DELETE = answer  # noqa: N815

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def todo_service():
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.items, server.is_forgetful, server.url = {}, False, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()

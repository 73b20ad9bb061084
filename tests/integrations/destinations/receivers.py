"""A receiver on loopback, and the jobs that send to it."""

import json
import re
import threading
from collections import deque
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from integrations import jobs
from integrations.destinations.models import Webhook
from supervision.jobs import read_reports


class Receiver(ThreadingHTTPServer):
    """Answers with the next of `answers`, each a status and headers or a function, and then with 200."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hook/s3cret"
        self.posts, self.answers = [], deque()
        # In place of the body that it was sent.
        self.says = b""

    @property
    def events(self):
        return [json.loads(body) for _, body in self.posts]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.posts.append((dict(self.headers), body))
        answer = self.server.answers.popleft() if self.server.answers else (200, {})
        status, headers = answer() if callable(answer) else answer
        body = self.server.says or body
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextmanager
def receiving():
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def add_webhook(admin, url, events=("task.approved",), **fields):
    page = admin.submit(
        "/integrations/webhooks/", name="Tracker", url=url, events=events, **fields, follow=True
    )
    return Webhook.objects.latest("created_at"), re.search(r"whsec_[^<]+", page.text)[0]


def deliver():
    read_reports()
    jobs.release_results()
    jobs.deliver_webhooks()

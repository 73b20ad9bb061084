"""Receives AgentRQ's webhook, and posts each approved review as a comment on its pull request.

Usage: python examples/post_review.py OWNER/REPOSITORY [PORT]

It needs WEBHOOK_SECRET and GITHUB_TOKEN, and GITHUB_API_URL for a code host other than github.com.
See docs/recipes/pull-request.md.
"""

import hashlib
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

import httpx2
from standardwebhooks import Webhook, WebhookVerificationError

LARGEST_EVENT = 5_000_000
# GitHub refuses a comment of over 65,536 characters.
LONGEST_REVIEW = 60_000


class Receiver(HTTPServer):
    """Handles one delivery at a time, so two copies of one cannot both be posted."""

    def __init__(self, repository: str, port: int) -> None:
        self.repository = repository
        self.webhook = Webhook(os.environ["WEBHOOK_SECRET"])
        self.code_host = httpx2.Client(
            base_url=os.environ.get("GITHUB_API_URL", "https://api.github.com"),
            headers={"Authorization": f"Bearer {os.environ['GITHUB_TOKEN']}"},
        )
        super().__init__(("127.0.0.1", port), Handler)

    def post_review(self, task: dict[str, Any], event_id: str) -> str:
        pull_request = re.fullmatch(rf"{re.escape(self.repository)}#([0-9]+)", task["reference"] or "")
        if not (pull_request and task["output"]):
            return "Ignored: not a review of one of this repository's pull requests."
        if any(isinstance(task["metadata"].get(name), int) for name in ("issue", "pull_request")):
            return "Ignored: AgentRQ took this task from the code host, and answers there itself."
        path = f"/repos/{self.repository}/issues/{pull_request[1]}/comments"
        # The comment itself records the event, which holds even if we crash just after posting it.
        marker = f"<!-- agentrq:{hashlib.sha256(event_id.encode()).hexdigest()[:32]} -->"
        if any(marker in (comment["body"] or "") for comment in self.comments(path)):
            return "Ignored: already posted."
        review = task["output"]["text"]
        if len(review) > LONGEST_REVIEW:
            review = f"{review[:LONGEST_REVIEW]}\n\n[The rest]({task['url']})"
        commit = task["metadata"].get("commit", "this pull request")
        body = f"{marker}\nReview of {commit}:\n\n{review}"
        self.code_host.post(path, json={"body": body}).raise_for_status()
        return "Posted."

    def comments(self, path: str) -> Iterator[dict[str, Any]]:
        page: str | None = f"{path}?per_page=100"
        while page:
            response = self.code_host.get(page).raise_for_status()
            yield from response.json()
            page = response.links.get("next", {}).get("url")


class Handler(BaseHTTPRequestHandler):
    server: Receiver
    timeout = 10

    def do_POST(self) -> None:
        status, message = self.receive()
        self.send_response(status)
        self.send_header("Content-Length", str(len(message.encode())))
        self.end_headers()
        self.wfile.write(message.encode())

    def receive(self) -> tuple[int, str]:
        """The message appears in AgentRQ's delivery log. After any status but 200, it tries again."""
        try:
            length = int(self.headers.get("Content-Length", "0"))
            if not 0 <= length <= LARGEST_EVENT:
                return 413, "Too large."
            event = self.server.webhook.verify(self.rfile.read(length), dict(self.headers))
        except (WebhookVerificationError, ValueError):
            return 401, "The signature is wrong."
        if event["type"] != "task.approved":
            return 200, "Ignored: not an approval."
        try:
            return 200, self.server.post_review(event["data"]["task"], self.headers["webhook-id"])
        except httpx2.HTTPError as error:
            return 502, f"The code host failed: {error}"


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3) or not (os.getenv("WEBHOOK_SECRET") and os.getenv("GITHUB_TOKEN")):
        sys.exit(__doc__)
    with Receiver(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 8100) as receiver:
        print(f"Listening at http://127.0.0.1:{receiver.server_port}/", flush=True)
        with suppress(KeyboardInterrupt):
            receiver.serve_forever()

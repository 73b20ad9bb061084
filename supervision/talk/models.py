"""What the supervisor replied to a question or an instruction about the team."""

from django.db import models
from django.utils import timezone

from foundation.accounts.actors import Actor
from foundation.addresses import public_url
from supervision.requests.models import Request


class Reply(models.Model):
    class Kind(models.TextChoices):
        WORDED = "worded", "A model worded the facts"
        FACTS = "facts", "The facts alone"
        CARDS = "cards", "Cards, or why there are none, and the facts alone"
        PAGES = "pages", "Pages that may have the answer"
        NOTICE = "notice", "Why there is no answer"

    request = models.OneToOneField(Request, primary_key=True, on_delete=models.CASCADE, related_name="reply")
    kind = models.CharField(max_length=8, choices=Kind)
    # Markdown. Code wrote its links, which are paths on this server.
    text = models.TextField()
    # What the tools found, each with its `text` and `url`.
    facts = models.JSONField(default=list)
    # What each of its cards would change.
    drafts = models.JSONField(default=list)
    # The ids of whatever it may quote, with spaces between them.
    quotes = models.TextField(blank=True)
    # The rights with which it was made: a role, and the ids of the workspaces, where null means all.
    role = models.CharField(max_length=16)
    scope = models.JSONField(null=True)
    created_at = models.DateTimeField(default=timezone.now)

    def is_readable_by(self, actor: Actor) -> bool:
        """Whether they have all the rights with which it was made."""
        sees_as_much = actor.workspace_ids is None or (
            self.scope is not None and actor.workspace_ids.issuperset(self.scope)
        )
        return sees_as_much and actor.has_role(self.role)

    def text_at(self, origin: str) -> str:
        """Return its text with whole addresses. `origin` is that by which the reader came."""
        return self.text.replace("](/", f"]({public_url(origin, '/')}")

    def text_with_drafts_at(self, origin: str) -> str:
        """Return it for a reader who is not shown its cards."""
        page = public_url(origin, self.request.get_absolute_url())
        cards = [f"[To confirm]({page}): {draft}" for draft in self.drafts]
        return "\n\n".join(filter(None, [self.text_at(origin), *cards]))

"""What every kind of card has: a change that is data, and can be checked, shown and applied."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict

from foundation.accounts.actors import Actor, Role
from foundation.errors import Refused
from supervision.talk.tools import all_tools
from workspaces.models import Workspace

_kinds: dict[str, type["Change"]] = {}


@dataclass(frozen=True)
class Detail:
    """One labelled part of a change."""

    label: str
    text: str
    url: str = ""
    # The text that it replaces, if it is to be shown as a difference.
    before: str | None = None


class Change(BaseModel):
    """A kind of card. Its fields are what was asked for, and what that rested on when the card was shown."""

    model_config = ConfigDict(frozen=True)

    # Stored with each card, so it never changes.
    kind: ClassVar[str]
    # The link to the result.
    result_label: ClassVar[str]
    # Why it cannot be confirmed once what it rests on has changed.
    outdated: ClassVar[str] = "What it rests on has changed since the card was made."
    # Whether it holds words that may have come from anything that the asker sees.
    has_words: ClassVar[bool] = True

    # Empty for what concerns no single worker.
    workspace_id: str = ""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        _kinds[cls.kind] = cls

    @property
    def editable(self) -> tuple[str, ...]:
        """The fields that a person may change before confirming."""
        return ()

    @property
    def source_ids(self) -> tuple[str, ...]:
        """The tasks, requests and lessons that it quotes. Erasing one of them erases the card."""
        return ()

    def role(self, workspace: Workspace | None) -> Role:
        """Name the least role that may confirm it. With no workspace, an admin must have them all."""
        return Role.ADMIN

    @abstractmethod
    def checked(self, by: Actor) -> Self:
        """Return it tidied, with what it rests on as that is now, or raise `Refused`. It changes nothing,
        and its errors tell `by` nothing that they cannot see."""

    @abstractmethod
    def title(self, worker: str) -> str:
        """Say what it would do, as an order."""

    def summary(self, worker: str) -> str:
        """Say the same for the reply and the model, in enough detail to tell it from others of its kind."""
        return self.title(worker)

    def details(self) -> list[Detail]:
        return []

    @abstractmethod
    def apply(self, by: Actor) -> str:
        """Make the change with the usual operation, and return the path of the result."""

    def open_workspace(self) -> Workspace:
        workspace = Workspace.objects.get(pk=self.workspace_id)
        if workspace.is_merged:
            raise Refused(f"{workspace} was merged into another workspace.")
        if workspace.why_closed:
            raise Refused(f"{workspace} is {'archived' if workspace.archived_at else 'closing'}.")
        return workspace

    def having(self, **values: Any) -> Self:
        return self.model_validate(dict(self) | values)


def kind_named(name: str) -> type[Change]:
    if name not in _kinds:
        all_tools()  # Each kind lies beside the tool that drafts it.
    return _kinds[name]

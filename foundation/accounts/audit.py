from foundation.accounts.actors import Actor
from foundation.accounts.models import AuditLine


def audit(by: Actor, action: str, subject_id: str, **detail: object) -> None:
    AuditLine.objects.create(action=action, subject_id=subject_id, detail=detail, **by.signature)

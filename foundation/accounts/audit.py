from foundation.accounts.actors import Actor
from foundation.accounts.models import AuditLine
from foundation.prepared import insert


def audit(by: Actor, action: str, subject_id: str, **detail: object) -> None:
    insert(AuditLine(action=action, subject_id=subject_id, detail=detail, **by.signature))

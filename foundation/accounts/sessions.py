"""Django's sessions in the database. Every poll reads one, so that query is prepared."""

from django.contrib.sessions.backends import db
from django.contrib.sessions.models import Session
from django.db.models import QuerySet
from django.db.models.functions import Now

from foundation.database.prepared import prepared


class SessionStore(db.SessionStore):
    def _get_session_from_db(self) -> Session | None:
        session = _unexpired(self.session_key).first()
        if session is None:
            self._session_key = None
        return session


@prepared
def _unexpired(key: str | None) -> QuerySet[Session]:
    return Session.objects.filter(session_key=key, expire_date__gt=Now())

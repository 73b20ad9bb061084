import os

from django.core.asgi import get_asgi_application

from agentrq.body_limit import limit_body

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "agentrq.settings")
application = limit_body(get_asgi_application())

"""One settings file, safe with no variables set. docs/configuration.md describes each variable."""

from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

from agentrq import environment as env
from foundation import limits

DATA_DIR = env.data_folder()
BACKUP_DIR = DATA_DIR / "backups"
DATABASES = {"default": env.database(DATA_DIR)}
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    # Always, since an erasure cannot find the copies that earlier updates left in free space.
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA secure_delete=ON"
    # A new connection reads the whole schema, so threads keep theirs for so many seconds, or jobs.
    DATABASES["default"]["CONN_MAX_AGE"] = CELERY_DB_REUSE_MAX = 600
REDIS_URL = env.url("REDIS_URL", "redis", "rediss")
SECRET_KEY = env.text("AGENTRQ_SECRET_KEY") or env.stored_secret(DATA_DIR)
SECRET_KEY_FALLBACKS = [*env.words("AGENTRQ_OLD_SECRET_KEYS"), *env.replaced_secrets(DATA_DIR)]
DEBUG = env.flag("AGENTRQ_DEBUG")

# Models and workers

MODEL_NAME = env.text("AGENTRQ_MODEL")
MODEL_BASE_URL = env.url("OPENAI_BASE_URL", "http", "https")
MODEL_API_KEY = env.text("OPENAI_API_KEY")
MODEL_TIMEOUT_SECONDS = env.number("AGENTRQ_MODEL_TIMEOUT", 120)
TASK_TOKENS = env.number("AGENTRQ_TASK_TOKENS", 500_000)
LOCAL_TIME_ZONE = env.time_zone("AGENTRQ_TIME_ZONE")
EMBEDDING_MODEL = env.text("AGENTRQ_EMBEDDING_MODEL", "Xenova/all-MiniLM-L6-v2")
RUN_THREADS = env.number("AGENTRQ_RUN_THREADS", 16)
HOST_POLL_SECONDS = env.number("AGENTRQ_HOST_POLL_SECONDS", 30, least=1)
LEASE_SECONDS = env.number("AGENTRQ_LEASE_SECONDS", 20, least=3)
AGENT_TIMEOUT_SECONDS = env.number("AGENTRQ_AGENT_TIMEOUT", 60, least=3)
UNDO_SECONDS = env.number("AGENTRQ_UNDO_SECONDS", 10, least=0)

# Addresses

PUBLIC_URL = env.url("AGENTRQ_URL", "http", "https")
_public = urlsplit(PUBLIC_URL)
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *env.words("AGENTRQ_ALLOWED_HOSTS")]
if _public.hostname:
    ALLOWED_HOSTS.append(f"[{_public.hostname}]" if ":" in _public.hostname else _public.hostname)
    CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = _public.scheme == "https"
if SECURE_SSL_REDIRECT:
    SECURE_SSL_HOST = _public.netloc
    # Believed from any address: forging it only spares the forger a redirect.
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    # Programs may call these from behind the proxy, and a redirect would turn their POST into a GET.
    SECURE_REDIRECT_EXEMPT = ["^healthz$", "^api/", "^hooks/"]
SECURE_HSTS_SECONDS = env.number("AGENTRQ_HSTS_SECONDS", 0, least=0)
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
API_CALLS_A_MINUTE = env.number("AGENTRQ_API_RATE_LIMIT", 6000)

# Django

INSTALLED_APPS = [
    "agentrq",
    "integrations",
    "supervision",
    "reviews",
    "tasks",
    "workspaces",
    "foundation.llm",
    "foundation.accounts",
    "foundation.pages",
    "axes",
    "servestatic",
    "django_htmx",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "agentrq.http.StaticFiles",
    "csp.middleware.CSPMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "agentrq.middleware.DashboardMiddleware",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "agentrq.urls"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False
DATA_UPLOAD_MAX_MEMORY_SIZE = limits.FORM_BYTES

# A wheel carries templates/ and static/ inside the package; a checkout keeps them beside it.
_package = Path(__file__).resolve().parent
_assets = _package if (_package / "templates").is_dir() else _package.parent
TEMPLATE_DIR = _assets / "templates"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [TEMPLATE_DIR],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["foundation.pages.filters"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.messages.context_processors.messages",
                "agentrq.middleware.navigation",
            ],
        },
    }
]
FORM_RENDERER = "foundation.pages.forms.Renderer"
# A message may name a task. In the session's row, an erasure would not find it.
MESSAGE_STORAGE = "django.contrib.messages.storage.cookie.CookieStorage"
STATIC_URL = "/static/"
STATICFILES_DIRS = [_assets / "static"]
SERVESTATIC_USE_FINDERS = True
SERVESTATIC_USE_MANIFEST = False

# Accounts and security

SESSION_ENGINE = "foundation.accounts.sessions"
AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword", "NumericPassword", "UserAttributeSimilarity")
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "login"
LOGIN_REDIRECT_URL = "home"
CSRF_FAILURE_VIEW = "agentrq.dashboard.errors.csrf_failure"
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=10)
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_USERNAME_CALLABLE = "foundation.accounts.services.throttled_username"
AXES_LOCKOUT_TEMPLATE = "workspaces/members/locked_out.html"
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_DISABLE_ACCESS_LOG = True
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'none'"],
        "script-src": ["'self'"],
        "style-src": ["'self'"],
        "img-src": ["'self'"],
        "connect-src": ["'self'"],
        "form-action": ["'self'"],
        "base-uri": ["'none'"],
        "frame-ancestors": ["'none'"],
    }
}

# Celery. A message is only a wake-up call, so none is acknowledged late, retried or given a result.

CELERY_BROKER_URL = REDIS_URL or "memory://localhost/"
if REDIS_URL:
    CELERY_BROKER_TRANSPORT_OPTIONS = {"socket_connect_timeout": 1, "socket_timeout": 5, "max_retries": 0}
else:
    CELERY_BROKER_TRANSPORT = "agentrq.celery:Transport"
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_PUBLISH_RETRY = False
CELERY_TASK_DEFAULT_QUEUE = "agentrq"
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_WORKER_PREFETCH_MULTIPLIER = 0

# Logs and traces

TRACING = env.wants_tracing()
TRACES_HOLD_TEXT = env.flag("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT")
COLLECTOR_HEADERS = env.text("OTEL_EXPORTER_OTLP_TRACES_HEADERS") or env.text("OTEL_EXPORTER_OTLP_HEADERS")
LOGS_JSON = env.choice("AGENTRQ_LOG_FORMAT", "text", "json") == "json"
_level = env.choice("AGENTRQ_LOG_LEVEL", "info", "warning") or ("info" if LOGS_JSON or DEBUG else "warning")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "ours": {"()": f"foundation.observability.logs.{'Json' if LOGS_JSON else 'Text'}Formatter"}
    },
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "ours"}},
    "root": {"handlers": ["console"], "level": "INFO" if DEBUG else "WARNING"},
    "loggers": {
        "agentrq.activity": {"level": _level.upper()},
        "django": {"handlers": [], "level": "INFO"},
        "django.request": {"level": "ERROR"},
        # The visitor is told the cause of these two; a traceback would add nothing.
        "django.security.RequestDataTooBig": {"level": "CRITICAL"},
        "django.security.DisallowedHost": {"level": "CRITICAL"},
        "celery": {"level": "WARNING"},
        "axes": {"level": "ERROR"},
        # These quote an attached MCP server's address and words, either of which may hold a secret.
        "client": {"level": "CRITICAL"},
        "mcp.client": {"level": "CRITICAL"},
        "httpx2": {"level": "WARNING"},
        # It quotes a header that it cannot read, with the collector's key in it.
        "opentelemetry.util.re": {"level": "ERROR"},
    },
}

"""There is nothing here about mail: no relay, no password and no key."""

import os
from urllib.parse import unquote, urlsplit

database = urlsplit(os.environ["DATABASE_URL"])
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": database.path[1:],
        "USER": unquote(database.username or ""),
        "PASSWORD": unquote(database.password or ""),
        "HOST": database.hostname,
        "PORT": database.port,
        # A request's changes and its mails commit together, or not at all.
        "ATOMIC_REQUESTS": True,
    }
}

SECRET_KEY = os.environ["SECRET_KEY"]
ALLOWED_HOSTS = ["plank.example", "localhost", "127.0.0.1"]
ROOT_URLCONF = "plank.urls"
INSTALLED_APPS = [
    "plank",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
]
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
]
TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
LOGIN_URL = "login"
LOGIN_REDIRECT_URL = "home"
PASSWORD_RESET_TIMEOUT = 3600  # as the event's "expires"
TIME_ZONE = "UTC"
USE_TZ = True

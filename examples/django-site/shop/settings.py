import os
from datetime import timedelta
from pathlib import Path

BASE_DIR = Path(__file__).resolve().parent.parent

ALLOWED_HOSTS = ["127.0.0.1", "localhost"]
INSTALLED_APPS = ["shop"]
ROOT_URLCONF = "shop.urls"
WSGI_APPLICATION = "shop.wsgi.application"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
EMAIL_BACKEND = "django.core.mail.backends.filebased.EmailBackend"
EMAIL_FILE_PATH = BASE_DIR / "sent"
REMIND_AFTER = timedelta(days=float(os.environ.get("REMIND_AFTER_DAYS", 3)))

# Duly's tables are in the shop's database, so that a view's transaction can queue a run.
if name := os.environ.get("PGDATABASE"):
    DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": name}}
    DULY_DATABASE_URL = f"postgresql:///{name}"
else:
    # Without IMMEDIATE, a transaction that reads and then writes fails at once beside another writer.
    options = {"transaction_mode": "IMMEDIATE"}
    DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": BASE_DIR / "shop.db", "OPTIONS": options}}
    DULY_DATABASE_URL = f"sqlite:///{BASE_DIR}/shop.db"

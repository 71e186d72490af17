"""Only a web server imports this module, so `migrate`, `shell` and `test` start no node."""

import os

from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shop.settings")
application = get_wsgi_application()

from shop.jobs import scheduler  # noqa: E402  (its models need the line above)

scheduler.start()

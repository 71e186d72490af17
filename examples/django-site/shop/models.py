from django.db import models


class Reading(models.Model):
    due_at = models.DateTimeField()
    load = models.FloatField()

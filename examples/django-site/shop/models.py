from django.db import models


class Reading(models.Model):
    due_at = models.DateTimeField()
    load = models.FloatField()


class Cart(models.Model):
    email = models.EmailField(unique=True)
    items = models.IntegerField(default=0)

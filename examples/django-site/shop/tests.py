from unittest import mock

from django.core import mail
from django.test import TestCase

import duly.testing
from shop.jobs import measure, scheduler
from shop.models import Cart, Reading

CART = "/carts/ann@example.com"


class ReminderTests(TestCase):
    def setUp(self):
        self.sim = self.enterContext(duly.testing.simulate(scheduler, at="2027-01-04 09:00"))
        scheduler.pause("measure")  # or three days would be 259,200 runs

    def test_one_reminder_comes_three_days_after_the_last_item(self):
        self.client.post(CART)
        self.sim.advance("2d")
        self.client.post(CART)
        self.sim.advance("2d")
        self.assertEqual(mail.outbox, [])
        self.sim.advance("1d")
        self.assertEqual([each.body for each in mail.outbox], ["It holds 2 items."])

    def test_checking_out_cancels_the_reminder(self):
        self.client.post(CART)
        self.client.post(f"{CART}/checkout")
        self.assertEqual(self.sim.advance("3d"), [])

    def test_a_checkout_that_fails_keeps_the_reminder(self):
        self.client.post(CART)
        with mock.patch.object(Cart, "delete", side_effect=OSError), self.assertLogs(), self.assertRaises(OSError):
            self.client.post(f"{CART}/checkout")
        self.sim.advance("3d")
        self.assertEqual(len(mail.outbox), 1)


class ReadingTests(TestCase):
    def test_a_reading_is_saved_and_counted(self):
        ctx = duly.testing.context(due_at="2027-01-04 09:00")
        measure(ctx)
        self.assertEqual((Reading.objects.get().due_at, ctx.counts["written"]), (ctx.due_at, 1))

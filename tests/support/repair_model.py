"""The part of the stateful test that approves, marks and partly retries a task whose steps really run."""

from collections import Counter
from contextlib import suppress

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule

from duly.errors import Refused

STEPS = ["prepare", "ask", "send"]
picks = st.integers(0, 2)


class RepairRules(RuleBasedStateMachine):
    def set_up_repairs(self, step):
        self.step = step
        self.approved = set()
        self.successes = Counter()
        self.has_raised = set()
        """The runs that have raised `succeeded` since they last ended."""
        steps = [step("prepare"), {"name": "ask", "approve": True}, step("send")]
        paid = {"schedule": {"event": {"type": "succeeded", "tasks": ["pay"]}}}
        self.world.save(pay={"steps": steps, "concurrency": 3, "category": "pay"}, paid=paid)
        self.pay(failing=None)

    def pick(self, index):
        runs = self.world.runs("pay")
        return runs[index % len(runs)]

    def work_on_payments(self, failing):
        if failing:
            self.step.fail(failing)
        worker = self.world.add_worker(categories=("pay",))
        for claim in self.world.claim(worker=worker):
            self.world.perform(claim)
            ran = self.step.ran()
            assert "send" not in ran or (claim.run.id in self.approved and "prepare" not in ran)
            if self.world.show_run(claim.run.id).state == "succeeded":
                assert claim.run.id in self.approved
                self.successes[claim.run.id] += 1
                self.has_raised.add(claim.run.id)
        if failing:
            self.step.fix(failing)

    @rule(failing=st.sampled_from([None, None, "prepare"]))
    def pay(self, failing):
        self.world.run("pay")
        self.work_on_payments(failing)

    @rule(index=picks, approves=st.sampled_from([True, True, False]), failing=st.sampled_from([None, "send"]))
    def answer(self, index, approves, failing):
        run = self.pick(index)
        with suppress(Refused):
            (self.world.approve if approves else self.world.reject)(run.id)
            self.approved |= {run.id} if approves else set()
        self.work_on_payments(failing)

    @rule(index=picks, step=st.sampled_from(STEPS), how=st.sampled_from(["from_step", "skip"]))
    def retry_in_part(self, index, step, how):
        run = self.pick(index)
        with suppress(Refused):
            self.world.retry(run.id, **{how: step})
            self.has_raised.discard(run.id)
            self.approved -= {run.id} if how == "from_step" and step != "send" else set()
        self.work_on_payments(None)

    @rule(index=picks)
    def mark(self, index):
        run = self.pick(index)
        state = "failed" if run.state == "succeeded" else "succeeded"
        with suppress(Refused):
            self.world.tick().mark(run.id, state, reason="by hand")
            if state == "succeeded":
                assert run.id in self.approved
                self.successes[run.id] += run.id not in self.has_raised
                self.has_raised.add(run.id)

    def check_repairs(self):
        assert Counter(run.cause["run_id"] for run in self.world.runs("paid", limit=10_000)) == +self.successes
        for run in self.world.runs("pay", state="pending"):
            self.world.cancel(run.id)

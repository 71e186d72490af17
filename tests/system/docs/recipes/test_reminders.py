from tests.support.waiting import need_program, wait_for


def test_only_the_user_who_does_not_confirm_is_reminded(read):
    need_program("curl")
    reader = read("recipes/reminders.md")
    reader.set_clock("2027-01-04 09:00")
    reader.follow("Try it")
    store = reader.store(f"sqlite:///{reader.folder}/shop.db")

    def states():
        return [(run.key, run.state) for run in store.runs()]

    assert states() == [("remind:bo@example.com", "cancelled"), ("remind:ann@example.com", "queued")]
    assert f"{store.show_run(1).due_at:%F %H}" == "2027-01-07 09"

    reader.set_clock("2027-01-07 09:05")
    wait_for(lambda: store.show_run(1).ended_at)
    assert [line.text for line in store.logs("remind") if "@" in line.text] == ["Reminding ann@example.com"]

    assert "signed up already" in reader.type(reader.page.commands("Try it")[2])
    assert states() == [("remind:bo@example.com", "cancelled"), ("remind:ann@example.com", "succeeded")]
    reader.assert_all_typed()


def test_each_reminder_that_fails_sends_a_mail_and_another_users_success_is_no_recovery(read, mail):
    need_program("curl")
    edits = {'"count": 3': '"count": 0', 'print(f"Reminding {email}")': 'assert email.startswith("cy")'}
    reader = read("recipes/reminders.md", edits)
    reader.set_clock("2027-01-04 09:00")
    reader.follow("Try it", slice(4))
    store = reader.store(f"sqlite:///{reader.folder}/shop.db")
    reader.set_clock("2027-01-05 09:00")
    reader.type("curl -X POST http://127.0.0.1:5000/users/cy@example.com")
    reader.set_clock("2027-01-07 09:05")
    wait_for(lambda: len(mail.mails) == 2)
    reader.set_clock("2027-01-08 09:04")
    wait_for(lambda: store.runs(state="succeeded"))
    assert [alert.kind for alert in store.alerts()] == ["failure", "failure"]

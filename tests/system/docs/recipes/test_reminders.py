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

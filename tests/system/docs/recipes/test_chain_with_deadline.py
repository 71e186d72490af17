from tests.support.waiting import wait_for


def test_a_failed_night_alerts_and_is_repaired_in_each_way(read, mail):
    reader = read("recipes/chain-with-deadline.md")

    def statement_reads(day, text):
        path = reader.folder / "out" / f"{day}.txt"
        wait_for(lambda: path.exists() and path.read_text().strip() == text and not store.runs(state="pending"))

    reader.set_clock("2027-01-05 00:30")
    reader.follow("Define the chain")
    store = reader.store()
    reader.set_clock("2027-01-05 01:00")
    wait_for(lambda: mail.mails)
    reader.set_clock("2027-01-05 01:01:30")
    wait_for(lambda: len(mail.mails) == 2)
    reader.set_clock("2027-01-05 06:00")
    wait_for(lambda: len(mail.mails) == 3)
    assert mail.subjects == [
        "load failed",
        "statement will miss its 06:00 UTC deadline on 2027-01-05",
        "statement did not finish in time",
    ]
    assert all("load failed (run 1)" in each.get_content() for each in mail.mails[1:])
    report = reader.follow("A night fails")
    assert ("1 thing needs a person" in report, "$ duly retry 1" in report) == (True, True)

    reader.set_clock("2027-01-06 00:10")
    reader.follow("Repair it")
    statement_reads("2027-01-05", "2")

    reader.set_clock("2027-01-06 01:00")
    wait_for(lambda: store.runs("load", state="failed"))
    reader.follow("If you did the work by hand")
    statement_reads("2027-01-06", "1")

    reader.follow("Run an earlier day again")
    statement_reads("2027-01-05", "3")
    assert [(run.business_date.day, run.state) for run in store.runs("statement")] == [
        (day, "succeeded") for day in (5, 6, 5)
    ]
    reader.assert_all_typed()

"""What a person does in the console."""

from playwright.sync_api import expect


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def choose(scope, name):
    scope.get_by_role("radio", name=name, exact=True).check()


def field(scope, label):
    return scope.get_by_label(label, exact=True).locator("visible=true")


def dialog_of(page):
    """The dialog that was loaded from the server, and not a question on top of it."""
    return page.locator("dialog[aria-labelledby=dialog-title]")


def open_dialog(page, button, within=None):
    if page.locator(".menu").get_by_text(button, exact=True).count():
        page.get_by_text("More", exact=True).click()
    press(within or page, button)
    expect(dialog_of(page)).to_be_visible()
    return dialog_of(page)


def submit(dialog, button="Save"):
    press(dialog, button)
    expect(dialog).to_have_count(0)


def save(page, button="Save"):
    """Presses a button that leads to another page, and returns the message there."""
    press(page, button)
    expect(page.locator("#flash")).not_to_be_empty()
    return page.locator("#flash").inner_text()


def refused(errors, status=409):
    """Takes the browser's complaint about a refusal that the test has provoked."""
    assert str(status) in errors.pop()

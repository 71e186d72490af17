import re
from datetime import UTC, datetime, timedelta

from tests.support.api import Site


def lanes(text):
    """The titles of each task's marks."""
    found = (re.findall(r'title="(.*?)"|">([\w-]+)</a>', lane) for lane in text.split('class="lane"')[2:])
    return {parts[0][1]: [title for title, _ in parts if title] for parts in found}


def test_the_timeline_shows_what_ran_what_was_missed_and_what_is_ahead(sqlite_world):
    world = sqlite_world.at(datetime.now(UTC) - timedelta(hours=13))
    follower = {"schedule": {"event": {"type": "succeeded", "tasks": "load"}}}
    world.save(load={"schedule": "every 6h"}, after=follower)
    world.work()
    world.after("13h").work()
    world.save(poll={"schedule": "every 5s"})
    client = Site(world).client()

    page = client.get("/timeline").text.partition("What failed or did not run")
    planned = lanes(page[0])
    assert [title.partition(":")[0] for title in planned["load"]] == [*["Forecast"] * 4, "Missed", *["Succeeded"] * 2]
    assert planned["poll"] == ["Frequent: Every 5s"]
    assert not any("Forecast" in title for title in planned["after"])
    assert "No scheduler was there in time" in page[2]
    assert lanes(client.get("/timeline?simulate=true").text)["after"].count("Forecast: After load.") == 4

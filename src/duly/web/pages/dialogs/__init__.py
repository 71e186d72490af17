"""The console's dialogs. Each is rendered when it opens, with the versions that its change depends on."""

from fastapi import APIRouter

from duly.web.pages.dialogs import accounts, admin, definitions, repair, runs, tasks, timetables

router = APIRouter(prefix="/dialogs")
for _topic in (tasks, runs, repair, timetables, definitions, admin, accounts):
    router.include_router(_topic.router)

from duly.service.admin.doctor import Doctor
from duly.service.admin.locks import Locking
from duly.service.admin.nodes import Nodes
from duly.service.admin.purge_backup import Housekeeping
from duly.service.alerts import Alerting
from duly.service.auth.accounts import Accounts
from duly.service.definitions.apply import Applying
from duly.service.definitions.clone_delete import Managing
from duly.service.definitions.edit import Editing
from duly.service.definitions.import_export import Transfer
from duly.service.explain.forecast import Forecasting
from duly.service.explain.why import Explaining
from duly.service.history.logs import Logs
from duly.service.history.trends import Trends
from duly.service.runs.commands import Running
from duly.service.runs.preview import Previewing
from duly.service.runs.queries import RunViews
from duly.service.tasks.list import Listing
from duly.service.tasks.pause import Pausing
from duly.service.tasks.show import Showing
from duly.service.tasks.watermarks import Watermarks
from duly.service.timetables.commands import Timetables


class Service(
    Editing,
    Managing,
    Transfer,
    Timetables,
    Forecasting,
    Explaining,
    Doctor,
    Trends,
    Previewing,
    Accounts,
    Alerting,
    Applying,
    Housekeeping,
    Listing,
    Locking,
    Logs,
    Nodes,
    Pausing,
    RunViews,
    Running,
    Showing,
    Watermarks,
):
    """All that a person can ask for. Each topic is a class of its own, so that a command loads only what it uses."""

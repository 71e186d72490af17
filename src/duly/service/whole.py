from duly.service.accounts import Accounts
from duly.service.alerting import Alerting
from duly.service.applying import Applying
from duly.service.doctor import Doctor
from duly.service.editing import Editing
from duly.service.explaining import Explaining
from duly.service.forecasting import Forecasting
from duly.service.housekeeping import Housekeeping
from duly.service.listing import Listing
from duly.service.locks import Locking
from duly.service.logs import Logs
from duly.service.managing import Managing
from duly.service.nodes import Nodes
from duly.service.pausing import Pausing
from duly.service.previewing import Previewing
from duly.service.run_views import RunViews
from duly.service.running import Running
from duly.service.showing import Showing
from duly.service.timetables import Timetables
from duly.service.transfer import Transfer
from duly.service.trends import Trends
from duly.service.watermarks import Watermarks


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

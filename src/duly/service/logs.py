from duly.service.desk import Desk


class Logs(Desk):
    pass

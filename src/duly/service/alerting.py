from duly.service.desk import Desk


class Alerting(Desk):
    pass

from duly.service.desk import Desk


class Trends(Desk):
    pass

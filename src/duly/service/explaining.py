from duly.service.desk import Desk


class Explaining(Desk):
    pass

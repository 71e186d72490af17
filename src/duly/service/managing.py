from duly.service.desk import Desk


class Managing(Desk):
    pass

from duly.service.desk import Desk


class Transfer(Desk):
    pass

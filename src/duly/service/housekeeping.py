from duly.service.desk import Desk


class Housekeeping(Desk):
    pass

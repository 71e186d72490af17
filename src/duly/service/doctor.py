from duly.service.desk import Desk


class Doctor(Desk):
    pass

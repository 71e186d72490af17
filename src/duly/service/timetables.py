from duly.service.desk import Desk


class Timetables(Desk):
    pass

from duly.service.desk import Desk


class Editing(Desk):
    pass

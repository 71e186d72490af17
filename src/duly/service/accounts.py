from duly.service.desk import Desk


class Accounts(Desk):
    pass

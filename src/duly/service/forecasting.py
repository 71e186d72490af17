from duly.service.desk import Desk


class Forecasting(Desk):
    pass

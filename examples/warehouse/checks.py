import sqlite3
from contextlib import closing

ORPHANS = "SELECT DISTINCT product_id FROM orders WHERE product_id NOT IN (SELECT id FROM products) ORDER BY 1"


def every_order_has_its_product() -> None:
    """The totals join on products, and would leave such orders out in silence."""
    with closing(sqlite3.connect("warehouse.db")) as db:
        if unknown := [product for (product,) in db.execute(ORPHANS)]:
            raise LookupError(f"Orders name products that the shop does not list: {unknown}")

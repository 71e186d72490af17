create table if not exists revenue (day text, product text, cents integer, primary key (day, product));

-- A window may begin in the middle of a day, so its days are added up whole.
delete from revenue where day >= date(:window_start);

insert into revenue
select date(placed_at), products.name, sum(quantity * products.cents)
from orders join products on products.id = orders.product_id
where date(placed_at) >= date(:window_start)
group by 1, 2;

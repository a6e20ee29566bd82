-- case: a CTE that shadows the table it reads, and is shadowed in turn [snowflake, postgres, duckdb, trino]
with orders as (select order_id, total * 2 as total from orders where status = 'paid')
select z.total from (with orders as (select total + order_id as total from orders) select total from orders) z
-- total <- transformation orders.total orders.order_id
-- (rows) <- filter orders.status

-- case: a recursive CTE whose columns rotate [postgres, mysql, duckdb, trino]
with recursive r(c1, c2, c3, n) as (select order_id, customer_id, total, 0 from orders union all select c2, c3, c1, n + 1 from r where n < 3)
select c1 from r
-- c1 <- orders.order_id orders.customer_id orders.total

-- case: hierarchy with a root and a path [oracle, snowflake]
select connect_by_root name as top_name, sys_connect_by_path(name, '/') as trail, level as lvl from staff start with boss is null connect by prior id = boss
-- top_name <- transformation staff.name
-- trail <- transformation staff.name
-- lvl <-
-- (rows) <- filter staff.boss, join staff.id staff.boss

-- case: JSON_TABLE with a nested path [oracle, mysql]
select e.user_id, j.sku, j.tag from events e, json_table(e.payload, '$.items[*]' columns (sku varchar(20) path '$.sku', nested path '$.tags[*]' columns (tag varchar(20) path '$'))) j
-- user_id <- events.user_id
-- sku <- transformation events.payload
-- tag <- transformation events.payload

-- case: a view with a column list over a union of parenthesised branches [postgres, mysql, redshift, trino]
create view best (who, score) as (select customer_id, total from orders order by ordered_at desc limit 5) union all (select user_id, 0 from events where kind = 'x')
-- who <- orders.customer_id events.user_id
-- score <- orders.total
-- (rows) <- sort orders.ordered_at, filter events.kind

-- case: a parenthesised join with an alias [postgres, duckdb]
select j.email, j.total, j.customer_id from (customers join orders using (customer_id)) as j where j.status <> 'void'
-- email <- customers.email
-- total <- orders.total
-- customer_id <- customers.customer_id
-- (rows) <- join customers.customer_id orders.customer_id, filter orders.status
-- only with a schema

-- case: nested joins without brackets [tsql, postgres, mysql]
select c.email, l.qty from customers c left join orders o join lines l on l.order_id = o.order_id on o.customer_id = c.customer_id
-- email <- customers.email
-- qty <- lines.qty
-- (rows) <- join lines.order_id orders.order_id orders.customer_id customers.customer_id

-- case: union by name with missing columns, then ordered [duckdb, snowflake]
select order_id, total as amount from orders union all by name select price as amount, sku from lines order by amount
-- order_id <- orders.order_id
-- amount <- orders.total lines.price
-- sku <- lines.sku
-- (rows) <- sort orders.total lines.price

-- case: MINUS after a union [oracle, snowflake, teradata, redshift]
select customer_id from orders union all select user_id from events minus select customer_id from customers where country = 'X'
-- customer_id <- orders.customer_id events.user_id
-- (rows) <- filter customers.customer_id customers.country

-- case: star with EXCLUDE, REPLACE and RENAME together [snowflake, duckdb]
select o.* exclude (ordered_at, status) replace (o.total / l.qty as total) rename (order_id as id), l.sku from orders o join lines l on l.order_id = o.order_id
-- id <- orders.order_id
-- customer_id <- orders.customer_id
-- total <- transformation orders.total lines.qty
-- sku <- lines.sku
-- (rows) <- join lines.order_id orders.order_id

-- case: lateral aliases in a chain and in WHERE [snowflake, redshift, duckdb, teradata, clickhouse]
select qty * price as gross, gross * 0.2 as tax, gross + tax as due from lines where due > 10
-- gross <- transformation lines.qty lines.price
-- tax <- transformation lines.qty lines.price
-- due <- transformation lines.qty lines.price
-- (rows) <- filter lines.qty lines.price

-- case: grouping sets with GROUPING and an ordinal sort [postgres, trino, snowflake, spark, oracle, tsql]
select status, customer_id, sum(total) s from orders group by grouping sets ((status, customer_id), rollup (ordered_at), ()) having grouping(status) = 0 order by 3 desc
-- status <- orders.status
-- customer_id <- orders.customer_id
-- s <- aggregation orders.total
-- (rows) <- group_by orders.status orders.customer_id orders.ordered_at, filter orders.status, sort orders.total

-- case: GROUP BY ALL skips aggregates and windows over them [snowflake, databricks, duckdb, bigquery]
select date(ordered_at) d, upper(status) s, sum(total) / count(distinct order_id) aov from orders group by all
-- d <- transformation orders.ordered_at
-- s <- transformation orders.status
-- aov <- aggregation orders.total orders.order_id
-- (rows) <- group_by orders.ordered_at orders.status

-- case: named windows that build on each other [postgres, mysql, bigquery, duckdb, trino]
select sum(total) over (w2 rows between 1 preceding and current row) run, lag(status) over w2 prev from orders window w1 as (partition by customer_id), w2 as (w1 order by ordered_at)
-- run <- aggregation orders.total, window orders.customer_id orders.ordered_at
-- prev <- transformation orders.status, window orders.customer_id orders.ordered_at

-- case: QUALIFY on an alias of a window [snowflake, bigquery, databricks, duckdb, teradata, redshift]
select o.order_id, row_number() over (partition by o.customer_id order by o.ordered_at desc) as rn from orders o qualify rn = 1
-- order_id <- orders.order_id
-- rn <- window orders.customer_id orders.ordered_at
-- (rows) <- filter orders.customer_id orders.ordered_at

-- case: UNPIVOT of column pairs [bigquery, databricks, oracle]
select order_id, n, m from (select order_id, qty, price, qty as q2, sku from lines) unpivot ((n, m) for pair in ((qty, price), (q2, sku)))
-- order_id <- lines.order_id
-- n <- transformation lines.qty
-- m <- transformation lines.price lines.sku

-- case: UNPIVOT joined to a table [tsql, snowflake]
select up.val, t.a from wide unpivot (val for mon in (jan, feb)) up join t on t.id = up.id
-- val <- transformation wide.jan wide.feb
-- a <- t.a
-- (rows) <- join t.id wide.id

-- case: quoted names that differ only by case [snowflake, postgres, oracle]
with c as (select qty as "Amt", price as amt from lines) select "Amt" as one, AMT as two from c
-- one <- lines.qty
-- two <- lines.price

-- case: generators in the select list [spark, databricks]
select id, stack(2, 'jan', jan, 'feb', feb) as (mon, val) from wide
-- id <- wide.id
-- mon <-
-- val <- transformation wide.jan wide.feb

-- case: inline gives a struct's fields [spark, databricks]
select id, inline(items) from docs
-- id <- docs.id
-- sku <- transformation docs.items
-- qty <- transformation docs.items

-- case: semi and anti joins add no columns [spark, databricks]
select /*+ broadcast(u) */ * from v left semi join u on u.id = v.id left anti join t on t.a = v.p
-- id <- v.id
-- p <- v.p
-- (rows) <- join u.id v.id t.a v.p

-- case: nested lambdas, one parameter hiding a column [spark, databricks]
select aggregate(transform(items, id -> id.qty), 0, (acc, x) -> acc + x) as n, transform(scores, (s, i) -> s * id + i) as scaled from docs
-- n <- transformation docs.items
-- scaled <- transformation docs.scores docs.id

-- case: UNNEST of two arrays with ordinality [trino, postgres]
select d.id, z.tag, z.score from docs d cross join unnest(d.tags, d.scores) with ordinality as z (tag, score, n)
-- id <- docs.id
-- tag <- transformation docs.tags
-- score <- transformation docs.scores

-- case: a short column list renames only the first columns [postgres, duckdb]
select k, qty from lines as l (k, code) where code <> ''
-- k <- lines.order_id
-- qty <- lines.qty
-- (rows) <- filter lines.sku
-- only with a schema

-- case: a view with commented columns [databricks, hive, spark]
create view if not exists cv (k comment 'key', `the total` comment 'sum') comment 'v' as select `customer_id`, sum(`O`.`TOTAL`) from orders o group by customer_id
-- k <- orders.customer_id
-- the total <- aggregation orders.total
-- (rows) <- group_by orders.customer_id

-- case: a JSON path on a subquery [snowflake, databricks]
select (select max(doc) from docs):a.b as m
-- m <- aggregation docs.doc

-- case: ARRAY of a subquery with an order [bigquery, postgres, duckdb]
select array(select u.x from u where u.id = t.id order by u.y) as xs from t
-- xs <- transformation u.x
-- (rows) <- filter u.id t.id, sort u.y

-- case: EXISTS and IN as outputs [postgres, mysql, duckdb]
select t.a in (select u.x from u) as hit, not exists (select * from v where v.id = t.id) as lone from t
-- hit <- transformation t.a u.x
-- lone <-
-- (rows) <- filter v.id t.id

-- case: an interval whose length is a column [mysql, bigquery]
select date_add(ordered_at, interval total day) as due from orders
-- due <- transformation orders.ordered_at orders.total

-- case: a slice and a subscript from columns [postgres, duckdb]
select tags[id:scores[1]] as part from docs
-- part <- transformation docs.tags docs.id docs.scores

-- case: JSON constructors with KEY and VALUE [oracle, trino, postgres]
select json_object(key status value total) as j, json_arrayagg(order_id order by ordered_at) as a from orders group by status, total
-- j <- transformation orders.status orders.total
-- a <- aggregation orders.order_id, window orders.ordered_at
-- (rows) <- group_by orders.status orders.total

-- case: XMLELEMENT names are no columns [oracle, postgres]
select xmlagg(xmlelement(name item, status) order by total) as x from orders
-- x <- aggregation orders.status, window orders.total

-- case: a lateral subquery in a union with a limit [postgres, mysql]
select t.id, l.n from t left join lateral (select u.x as n from u where u.id = t.id union all select t.b limit 1) l on true
-- id <- t.id
-- n <- u.x t.b
-- (rows) <- filter u.id t.id

-- case: a time window and its struct [spark, databricks]
select window.start as began, count(kind) as n from events group by window(ts, '1 hour')
-- began <- transformation events.ts
-- n <- aggregation events.kind
-- (rows) <- group_by events.ts

-- case: from_json with a schema, then a star [spark, databricks]
select p.* from (select from_json(payload, 'sku string, qty int') as p from events)
-- sku <- transformation events.payload
-- qty <- transformation events.payload

-- case: an inner union by name keeps the shared columns [bigquery]
select order_id, total from orders inner union all by name select sku, order_id from lines
-- order_id <- orders.order_id lines.order_id

-- case: union corresponding by a list [bigquery]
select order_id, total, status from orders full outer union all corresponding by (total, order_id) select price as total, order_id, sku from lines
-- total <- orders.total lines.price
-- order_id <- orders.order_id lines.order_id

-- case: the latest row of each key through ARRAY_AGG of the whole row [bigquery]
select latest.* except (cost) from (select array_agg(p order by p.cost desc limit 1)[offset(0)] latest from products p group by p.category)
-- sku <- aggregation products.sku, window products.cost
-- title <- aggregation products.title, window products.cost
-- category <- aggregation products.category, window products.cost
-- (rows) <- group_by products.category

-- case: event parameters picked by subqueries over UNNEST [bigquery]
create or replace table `pages` partition by date(ts) cluster by user_id options (description = 'x') as
select ts, user_id, (select value.s from unnest(params) where key = 'page') as page from events
-- ts <- events.ts
-- user_id <- events.user_id
-- page <- transformation events.params
-- (rows) <- filter events.params

-- case: pipe syntax [bigquery]
from orders |> where status = 'paid' |> extend total * 2 as twice |> aggregate sum(twice) as s group by customer_id |> order by s desc
-- customer_id <- orders.customer_id
-- s <- aggregation orders.total
-- (rows) <- filter orders.status, group_by orders.customer_id, sort orders.total

-- case: SELECT AS STRUCT in an ARRAY, unnested again [bigquery]
with n as (select order_id, array(select as struct sku, qty * price as worth from lines) as items from orders)
select order_id, i.worth, pos from n left join unnest(items) i with offset pos
-- order_id <- orders.order_id
-- worth <- transformation lines.qty lines.price
-- pos <- transformation lines.qty lines.price lines.sku

-- case: PIVOT with two aggregates puts the aggregate's name first [bigquery]
select * from sales pivot (sum(amount) s, max(amount) m for month in ('jan'))
-- region <- sales.region
-- s_jan <- aggregation sales.amount, conditional sales.month
-- m_jan <- aggregation sales.amount, conditional sales.month
-- (rows) <- group_by sales.region

-- case: an implicit UNNEST of a path, and IN UNNEST [bigquery]
select i.sku, to_json_string(struct(d.id, i.qty)) j from docs d, d.items i where 'x' in unnest(d.tags)
-- sku <- transformation docs.items
-- j <- transformation docs.id docs.items
-- (rows) <- filter docs.tags

-- case: a field of a subquery's struct [bigquery]
select (select as struct x, y from u limit 1).y + 1 as m, (select addr from docs).city as c
-- m <- transformation u.y
-- c <- transformation docs.addr

-- case: functions in namespaces [bigquery]
select safe.parse_date('%Y', _table_suffix) d, net.host(status) h, safe.substr(status, total) s, hll_count.merge(order_id) m from orders group by all
-- d <-
-- h <- transformation orders.status
-- s <- transformation orders.status orders.total
-- m <- aggregation orders.order_id
-- (rows) <- group_by orders.status orders.total

-- case: UNNEST of an array of structs built in place [bigquery]
select w.id, m.mon, m.val from wide w, unnest([struct('j' as mon, w.jan as val), ('f', w.feb)]) m
-- id <- wide.id
-- mon <-
-- val <- transformation wide.jan wide.feb

-- case: an alias wins over a column, also before it is defined [clickhouse]
select twice + 1 as more, price * 2 as twice, price as qty from lines prewhere sku != '' where qty > 1
-- more <- transformation lines.price
-- twice <- transformation lines.price
-- qty <- lines.price
-- (rows) <- filter lines.price lines.sku

-- case: scalar WITH and ARRAY JOIN of two arrays [clickhouse]
with (select max(total) from orders) as top, id + 1 as nxt select nxt, tag, s / top as share from docs left array join tags as tag, scores as s
-- nxt <- transformation docs.id
-- tag <- transformation docs.tags
-- share <- transformation docs.scores, aggregation orders.total

-- case: multiIf and a lambda with two parameters [clickhouse]
create materialized view mv engine = MergeTree order by k as select multiIf(id > 1, tags[1], id < 0, 'neg', addr.city) as k, arrayMap((x, y) -> concat(x, toString(y)), tags, scores) as z from docs
-- k <- transformation docs.tags docs.addr, conditional docs.id
-- z <- transformation docs.tags docs.scores

-- case: star EXCEPT and REPLACE over an ANY join [clickhouse]
select * except (id) replace (a + 1 as a) from t any left join (select id from u) as w using id
-- a <- transformation t.a
-- b <- t.b
-- (rows) <- join t.id u.id

-- case: WITH FILL and tuple access [clickhouse]
select (a, b).2 + 0 as second, argMax(a, b) as top, a > 0 ? b : id as pick from t group by all order by second with fill
-- second <- transformation t.a t.b
-- top <- aggregation t.a t.b
-- pick <- transformation t.b t.id, conditional t.a
-- (rows) <- group_by t.a t.b t.id, sort t.a t.b

-- case: dictGet and a GLOBAL IN [clickhouse]
select dictGet('d', 'n', toUInt64(id)) as n, toStartOfInterval(a, interval 1 hour) h from t where id global in (select id from u)
-- n <- transformation t.id
-- h <- transformation t.a
-- (rows) <- filter t.id u.id

-- case: JSON paths, a struct's star and time travel [databricks]
create or replace temporary view tv as select doc:a.b[0]::int as n, addr.* from docs version as of 3
-- n <- transformation docs.doc
-- city <- transformation docs.addr
-- zip <- transformation docs.addr

-- case: COLUMNS with a pattern inside an aggregate [duckdb]
select status, max(columns('.*_id')) from orders group by all
-- status <- orders.status
-- order_id <- aggregation orders.order_id
-- customer_id <- aggregation orders.customer_id
-- (rows) <- group_by orders.status

-- case: the PIVOT statement [duckdb]
create table pv as pivot sales on month in ('jan', 'feb') using sum(amount) group by region
-- region <- sales.region
-- jan <- aggregation sales.amount, conditional sales.month
-- feb <- aggregation sales.amount, conditional sales.month
-- (rows) <- group_by sales.region

-- case: FROM first, prefix aliases, comprehensions and chained calls [duckdb]
from docs select big: [s * id for s in scores if s > 1], city: addr.city.upper().trim(), f: list_transform(tags, lambda id: id || 'x')
-- big <- transformation docs.scores docs.id
-- city <- transformation docs.addr
-- f <- transformation docs.tags

-- case: ORDER BY ALL and a positional join [duckdb]
select a, x from t positional join u order by all
-- a <- t.a
-- x <- u.x
-- (rows) <- sort t.a u.x

-- case: a method on a subquery and on a bracketed sum [duckdb]
select (select max(x) from u).abs() as m, (a + b).round(1) as r from t
-- m <- aggregation u.x
-- r <- transformation t.a t.b

-- case: COLUMNS in WHERE, with a sample [duckdb]
select id from t where columns('^(a|b)$') > 0 using sample 10%
-- id <- t.id
-- (rows) <- filter t.a t.b

-- case: the UNPIVOT statement in a CTE [duckdb]
with l as (unpivot wide on columns(* exclude id) into name mon value val) select id, val from l
-- id <- wide.id
-- val <- transformation wide.jan wide.feb

-- case: the arguments of earlier calls in a chain [duckdb]
select a.greatest(b).round(id) as r, t.a.sum().abs() as s from t group by all
-- r <- transformation t.a t.b t.id
-- s <- aggregation t.a
-- (rows) <- group_by t.a t.b t.id

-- case: FROM before SELECT with CLUSTER BY [hive]
from (select id, a from t cluster by id) s select s.a
-- a <- t.a
-- (rows) <- sort t.id

-- case: GROUP_CONCAT, WITH ROLLUP and an alias in HAVING [mysql]
create algorithm=merge definer=`root`@`localhost` sql security definer view `roll` as select `o`.`status` AS `st`, group_concat(distinct `o`.`order_id` order by `o`.`ordered_at` separator ',') AS `ids`, sum(if((`o`.`customer_id` > 0),`o`.`total`,0)) AS `s` from `orders` `o` force index (ix) group by `st` with rollup having `ids` <> ''
-- st <- orders.status
-- ids <- aggregation orders.order_id, window orders.ordered_at
-- s <- aggregation orders.total, conditional orders.customer_id
-- (rows) <- group_by orders.status, filter orders.order_id orders.ordered_at

-- case: double quotes are strings, and variables are no columns [mysql]
select "status" as label, @rank := @rank + 1 as pos, match(title, category) against ('x') as hit, timestampdiff(month, now(), cost) as m from products, (select @rank := 0) init
-- label <-
-- pos <-
-- hit <- transformation products.title products.category
-- m <- transformation products.cost

-- case: STRAIGHT_JOIN, MEMBER OF and CONVERT USING [mysql]
select sql_calc_found_rows convert(d.tags using utf8mb4) c, binary t.a as bn, d.doc->>'$.a' j from t straight_join docs d on t.id member of (d.scores)
-- c <- transformation docs.tags
-- bn <- transformation t.a
-- j <- transformation docs.doc
-- (rows) <- join t.id docs.scores

-- case: old outer join marks and ROWNUM [oracle]
select c.email, nvl2(o.status, o.total, 0) amt from customers c, orders o where c.customer_id = o.customer_id(+) and rownum <= 10
-- email <- customers.email
-- amt <- transformation orders.total, conditional orders.status
-- (rows) <- filter customers.customer_id orders.customer_id

-- case: KEEP DENSE_RANK and LISTAGG [oracle]
select customer_id, max(total) keep (dense_rank last order by ordered_at) last_total, listagg(status, ',' on overflow truncate) within group (order by order_id) trail from orders group by customer_id
-- customer_id <- orders.customer_id
-- last_total <- aggregation orders.total, window orders.ordered_at
-- trail <- aggregation orders.status, window orders.order_id
-- (rows) <- group_by orders.customer_id

-- case: PIVOT with two aggregates and aliased values [oracle]
select region, j_s, f_n from sales pivot (sum(amount) as s, count(*) as n for month in ('jan' as j, 'feb' as f))
-- region <- sales.region
-- j_s <- aggregation sales.amount, conditional sales.month
-- f_n <- conditional sales.month
-- (rows) <- group_by sales.region

-- case: a forced view with a constraint and pseudocolumns [oracle]
create or replace force editionable view "OV" ("K", "AGE", "WHO") as select o.rowid, sysdate - o.ordered_at, user from orders o order by o.total fetch first 5 rows with ties with read only
-- k <-
-- age <- transformation orders.ordered_at
-- who <-
-- (rows) <- sort orders.total

-- case: XMLTABLE and a collection [oracle]
select x.sku, c.column_value as tag from docs d, xmltable('/a' passing d.doc columns sku varchar2(10) path 'sku') x, table(d.tags) c
-- sku <- transformation docs.doc
-- tag <- transformation docs.tags

-- case: SEARCH and CYCLE add columns to a recursive CTE [postgres]
with recursive r as (select id, boss from staff union all select s.id, s.boss from staff s join r on s.boss = r.id) cycle id set looped using trail
select id, looped from r
-- id <- staff.id
-- looped <- transformation staff.id
-- (rows) <- join staff.id staff.boss

-- case: DISTINCT ON with JSON operators [postgres]
create materialized view if not exists mv as select distinct on (c.country) c.profile #>> '{a,b}' as ab, (c.profile -> 'x' ->> c.email)::int as n from only customers c where c.profile ? 'x' order by c.country, c.customer_id desc with no data
-- ab <- transformation customers.profile
-- n <- transformation customers.profile customers.email
-- (rows) <- group_by customers.country, sort customers.country customers.customer_id, filter customers.profile

-- case: set-returning functions in FROM [postgres]
select kv.key, el ->> 'a' as a, r.n from events e, jsonb_each_text(e.payload) kv, lateral jsonb_array_elements(e.params) el, jsonb_to_recordset(e.payload) as r(n int, m text)
-- key <- transformation events.payload
-- a <- transformation events.params
-- n <- transformation events.payload

-- case: whole rows and composite fields [postgres]
select to_jsonb(v) - 'id' as j, (d.addr).city, json_agg(u.* order by u.x) as us from v, docs d, u group by 1, 2
-- j <- transformation v.id v.p
-- city <- transformation docs.addr
-- us <- aggregation u.id u.x u.y, window u.x
-- (rows) <- group_by v.id v.p docs.addr

-- case: ANY, a row comparison and generate_series [postgres]
select g::date as day from orders o cross join generate_series(o.ordered_at, now(), interval '1 day') g where (o.order_id, o.total) in (select order_id, price from lines) and o.status = any (array(select kind from events))
-- day <- transformation orders.ordered_at
-- (rows) <- filter orders.order_id orders.total lines.order_id lines.price orders.status events.kind

-- case: a TABLE command in a union [postgres]
create table both_ as table v union all select id, x from u
-- id <- v.id u.id
-- p <- v.p u.x

-- case: a time zone and an interval from columns [postgres]
select o.ordered_at at time zone c.country + o.total * interval '1 day' as due, make_interval(days => o.order_id) as i, o.status similar to c.email escape '!' as m, overlay(o.status placing c.email from 1 for o.total) as ov from orders o, customers c
-- due <- transformation orders.ordered_at customers.country orders.total
-- i <- transformation orders.order_id
-- m <- transformation orders.status customers.email
-- ov <- transformation orders.status customers.email orders.total

-- case: ROWS FROM [postgres]
select r.tag, r.n from docs d, rows from (unnest(d.tags), generate_series(1, d.id)) as r (tag, n)
-- tag <- transformation docs.tags
-- n <- transformation docs.id

-- case: SEARCH adds a column to sort by [postgres]
with recursive r (id, boss) as (select id, boss from staff union all select s.id, s.boss from staff s join r on s.boss = r.id) search depth first by boss set place select id from r order by place
-- id <- staff.id
-- (rows) <- join staff.id staff.boss, sort staff.boss

-- case: SUPER navigation and unnesting [redshift]
create table s distkey(user_id) sortkey(user_id) as select e.user_id, i.sku::varchar as sku, n from events e, e.payload.items i at n
-- user_id <- events.user_id
-- sku <- transformation events.payload
-- n <- transformation events.payload

-- case: UNPIVOT of an object, in a late-binding view [redshift]
create view kv as select k, val from events e, unpivot e.payload as val at k with no schema binding
-- k <- transformation events.payload
-- val <- transformation events.payload

-- case: DECODE and approximate counts [redshift]
select decode(status, 'a', total, 'b', order_id, 0) d, approximate count(distinct customer_id) n from orders group by d
-- d <- transformation orders.total orders.order_id, conditional orders.status
-- n <- aggregation orders.customer_id
-- (rows) <- group_by orders.status orders.total orders.order_id

-- case: TOP with LISTAGG over a window [redshift]
select top 5 listagg(distinct status, ',') within group (order by ordered_at) over (partition by customer_id) l, ratio_to_report(total) over () r from orders
-- l <- aggregation orders.status, window orders.ordered_at orders.customer_id
-- r <- aggregation orders.total

-- case: star ILIKE [snowflake]
select * ilike '%_id' from orders
-- order_id <- orders.order_id
-- customer_id <- orders.customer_id

-- case: ASOF join with a match condition [snowflake]
select o.order_id, e.kind from orders o asof join events e match_condition (o.ordered_at >= e.ts) on o.customer_id = e.user_id
-- order_id <- orders.order_id
-- kind <- events.kind
-- (rows) <- join orders.ordered_at events.ts orders.customer_id events.user_id

-- case: PIVOT renamed by a column list, with a default [snowflake]
select r, j from sales pivot (sum(amount) for month in ('jan', 'feb') default on null (0)) as p (r, j, f)
-- r <- sales.region
-- j <- aggregation sales.amount, conditional sales.month
-- (rows) <- group_by sales.region

-- case: FLATTEN of a FLATTEN [snowflake]
create or replace transient table flat copy grants as select e.user_id, i.value:sku::string sku, g.index n, g.value::string tag from events e, lateral flatten(input => e.payload:items, outer => true) i, table(flatten(i.value:tags)) g where i.value:qty > 0
-- user_id <- events.user_id
-- sku <- transformation events.payload
-- n <- transformation events.payload
-- tag <- transformation events.payload
-- (rows) <- filter events.payload

-- case: SPLIT_TO_TABLE with a bare VALUE [snowflake]
select sku, trim(value) as word from products, lateral split_to_table(title, ' ')
-- sku <- products.sku
-- word <- transformation products.title

-- case: a dynamic table over positional columns and VALUES [snowflake]
create or replace dynamic table d target_lag = '1 minute' warehouse = w as select $2 as who, m.column2 as label from orders at (offset => -60) join (values ('a', 'A')) m on m.column1 = status
-- who <- orders.customer_id
-- label <-
-- (rows) <- join orders.status
-- only with a schema

-- case: an object built from a star [snowflake]
select object_construct(*) as doc, hash(v.*) as h from v
-- doc <- transformation v.id v.p
-- h <- transformation v.id v.p

-- case: IDENTIFIER names a table and a column [snowflake]
select identifier('total') as n from identifier('orders')
-- n <- orders.total

-- case: a JSON path with a computed key [snowflake]
select payload:items[user_id].sku::string as s, payload[kind] as k, get_path(payload, kind) as g from events
-- s <- transformation events.payload events.user_id
-- k <- transformation events.payload events.kind
-- g <- transformation events.payload events.kind

-- case: Snowflake lambdas with types and FILTER [snowflake]
select filter(scores, s int -> s > id) as big, reduce(scores, 0, (acc, s) -> acc + s) as n from docs
-- big <- transformation docs.scores docs.id
-- n <- transformation docs.scores

-- case: a table from SEL, with data and a primary index [teradata]
create multiset volatile table vt, no log as (sel top 10 customer_id, zeroifnull(total) (decimal(10,2)) as amt from orders order by ordered_at) with data primary index (customer_id) on commit preserve rows
-- customer_id <- orders.customer_id
-- amt <- transformation orders.total
-- (rows) <- sort orders.ordered_at

-- case: REPLACE VIEW with a locking modifier [teradata]
replace view ov (k, s) as locking row for access sel customer_id, sum(total) from orders where status like any ('a%', 'b%') group by 1
-- k <- orders.customer_id
-- s <- aggregation orders.total
-- (rows) <- filter orders.status, group_by orders.customer_id

-- case: formats, titles and named expressions [teradata]
select ordered_at (format 'YYYY-MM') as ym, total mod 2 (named odd), trim(status) (title 'Status') as st from orders sample 10
-- ym <- transformation orders.ordered_at
-- odd <- transformation orders.total
-- st <- transformation orders.status

-- case: RESET WHEN [teradata]
select sum(a) over (partition by id order by b reset when a < 0 rows unbounded preceding) as s from t
-- s <- aggregation t.a, window t.id t.b t.a

-- case: a cast in brackets [teradata]
select a (integer) as n, (a + b) (char(10)) as c from t
-- n <- transformation t.a
-- c <- transformation t.a t.b

-- case: conversions that look like calls [teradata]
select a (integer), t.b (decimal(10, 2)) (named net), id (date, format 'YYYY') as d, a (title 'A') as titled, td_day_of_week(date) as today, max(b (char(3), not casespecific)) over () as m, sum(a) (dec(9,2) format 'z9') (title 'S') s from t
-- a <- transformation t.a
-- net <- transformation t.b
-- d <- transformation t.id
-- titled <- t.a
-- today <-
-- m <- aggregation t.b
-- s <- aggregation t.a

-- case: UNNEST of a map and of rows [trino]
create table x with (format = 'PARQUET') as select k, val, sku from docs cross join unnest(attrs) as m (k, val) left join unnest(items) as i (sku, qty) on true
-- k <- transformation docs.attrs
-- val <- transformation docs.attrs
-- sku <- transformation docs.items

-- case: FILTER, ordered aggregates and reduce [trino]
select count(*) filter (where status = 'paid') n, reduce(array_agg(total order by ordered_at), 0, (s, x) -> s + x, s -> s) r, count_if(order_id > 1) c from orders
-- n <- conditional orders.status
-- r <- aggregation orders.total, window orders.ordered_at
-- c <- aggregation orders.order_id

-- case: TRY, a row cast and AT TIME ZONE [trino]
select try(cast(row(a, b) as row(l int, r int)).r) as r, element_at(map(array[id], array[a]), b) as e from t tablesample bernoulli (10)
-- r <- transformation t.b
-- e <- transformation t.id t.a t.b

-- case: recursion without the keyword, with a query hint [tsql]
;WITH Tree ([Id], [Path], Lvl) AS (
 SELECT s.[id], CAST(s.[name] AS nvarchar(max)), 0 FROM staff s WITH (NOLOCK) WHERE s.boss IS NULL
 UNION ALL SELECT c.id, p.[Path] + N'/' + c.name, p.Lvl + 1 FROM staff c JOIN Tree p ON p.Id = c.boss)
SELECT [Path], Depth = Lvl FROM Tree OPTION (MAXRECURSION 0)
-- path <- transformation staff.name
-- depth <-
-- (rows) <- filter staff.boss, join staff.id staff.boss

-- case: PIVOT with bracketed values [tsql]
select p.region, isnull([jan], 0) + [feb] as both_months from (select region, month, amount from sales) s pivot (sum(amount) for month in ([jan], [feb])) p
-- region <- sales.region
-- both_months <- aggregation sales.amount, conditional sales.month
-- (rows) <- group_by sales.region

-- case: CROSS APPLY VALUES and OUTER APPLY TOP [tsql]
create or alter view vv with schemabinding as select x.val, l.total from wide w cross apply (values ('j', w.jan), ('f', w.feb)) x (mon, val) outer apply (select top (1) o.total from orders o where o.order_id = w.id order by o.ordered_at desc) l
-- val <- wide.jan wide.feb
-- total <- orders.total
-- (rows) <- filter orders.order_id wide.id, sort orders.ordered_at

-- case: OPENJSON WITH and STRING_SPLIT [tsql]
select j.sku, s.value as word from events e cross apply openjson(e.payload, '$.items') with (sku varchar(20) '$.sku') j cross apply string_split(e.kind, ',') s
-- sku <- transformation events.payload
-- word <- transformation events.kind

-- case: STUFF over FOR XML PATH [tsql]
select c.email, stuff((select ',' + o.status from orders o where o.customer_id = c.customer_id for xml path(''), type).value('.', 'nvarchar(max)'), 1, 1, '') as statuses from customers c
-- email <- customers.email
-- statuses <- transformation orders.status
-- (rows) <- filter orders.customer_id customers.customer_id

-- case: XML nodes and methods [tsql]
select n.c.value('@id', 'int') as ref, iif(d.id > 1, d.tags, @fallback) as tg from docs d cross apply d.doc.nodes('/a/b') as n(c)
-- ref <- transformation docs.doc
-- tg <- transformation docs.tags, conditional docs.id

-- case: XML methods on a subquery, a cast and a variable [tsql]
select (select o.status from orders o for xml path(''), type).value('.', 'nvarchar(max)') as s, cast(d.doc as xml).value('/a[1]', 'int') as n, @x.value('/a[1]', 'int') as k from docs d
-- s <- transformation orders.status
-- n <- transformation docs.doc
-- k <-

-- case: STRING_AGG WITHIN GROUP and TRY_CONVERT [tsql]
select string_agg(cast(status as nvarchar(max)), ',') within group (order by total desc) s, max(try_convert(date, ordered_at, 112)) d, datename(weekday, max(ordered_at)) w, count_big(*) n from orders
-- s <- aggregation orders.status, window orders.total
-- d <- aggregation orders.ordered_at
-- w <- aggregation orders.ordered_at
-- n <-

-- case: a temporal table and FOR JSON in a subquery [tsql]
select t.id, (select u.x, u.y from u where u.id = t.id for json path) as js from t for system_time as of '2020-01-01'
-- id <- t.id
-- js <- transformation u.x u.y
-- (rows) <- filter u.id t.id

-- case: a streaming table reads STREAM of a table [databricks]
create or refresh streaming table clean (constraint ok expect (user_id is not null) on violation drop row) as select e.user_id, o.total from stream(events) e join stream orders o on o.customer_id = e.user_id
-- user_id <- events.user_id
-- total <- orders.total
-- (rows) <- join orders.customer_id events.user_id

-- case: ranking with user variables, where every output assigns one [mysql]
select @r := if(@p = a, @r + 1, 1) as rn, @p := a p from t, (select @r := 0) init order by b
-- rn <- conditional t.a
-- p <- transformation t.a
-- (rows) <- sort t.b

-- case: user variables carry values from earlier rows [mysql]
select id, @older as two_back, @older := @last as one_back, @last := a as latest from t
-- id <- t.id
-- two_back <- transformation t.a
-- one_back <- transformation t.a
-- latest <- transformation t.a

-- case: a unit as the second argument of TRUNC [snowflake]
select trunc(hired, month) as m, trunc(id, boss) as n from staff
-- m <- transformation staff.hired
-- n <- transformation staff.id staff.boss

-- case: the type given to GET_FORMAT [mysql]
select date_format(hired, get_format(date, 'EUR')) as d from staff
-- d <- transformation staff.hired

-- case: IDENTIFIER names a column [spark, databricks]
select identifier('a') as x, sum(identifier('t.b')) as s from t group by 1
-- x <- t.a
-- s <- aggregation t.b
-- (rows) <- group_by t.a

-- case: IDENTIFIER of a parameter [databricks]
select identifier(:chosen) as x from t
-- x <-
-- gap: IDENTIFIER

-- case: methods and properties of hierarchies and places [tsql]
select a.GetLevel() as depth, b.Lat as north, b.STDistance(@here) as far from t
-- depth <- transformation t.a
-- north <- transformation t.b
-- far <- transformation t.b

-- case: PARSE with a culture [tsql]
select parse(name as date using 'en-US') as d, try_parse(name as decimal(9, 2)) as n from staff
-- d <- transformation staff.name
-- n <- transformation staff.name

-- case: ORDER BY with an operator [postgres]
select a from t order by b using >, id using <
-- a <- t.a
-- (rows) <- sort t.b t.id

-- case: a caret for not equal [oracle, teradata]
select a from t where b ^= 2
-- a <- t.a
-- (rows) <- filter t.b

-- case: cumulative and moving sums without OVER [teradata]
select csum(a, id) as running, mavg(a, 3, b) as moving from t
-- running <- aggregation t.a, window t.id
-- moving <- aggregation t.a, window t.b

-- case: pipe operators that set, drop and rename [bigquery, databricks]
from t |> set a = coalesce(a, b), id = b |> drop b |> rename a as c
-- id <- t.b
-- c <- transformation t.a t.b

-- case: table aliases outlive pipe operators [bigquery, databricks]
from t as l |> join u as r on l.id = r.id |> extend l.a + r.x as s |> where r.y > 0 |> select l.b, s
-- b <- t.b
-- s <- transformation t.a u.x
-- (rows) <- join t.id u.id, filter u.y

-- case: a function of dbo that is named like a method [tsql]
select dbo.GetLevel(a) as depth, identity(int, 1, 1) as n from t
-- depth <- transformation t.a
-- n <-

-- case: XMLQUERY, XMLCAST and XMLEXISTS [oracle]
select xmlcast(xmlquery('/a[$k]' passing by value d.doc, d.id as "k" returning content null on empty) as number) as n from docs d where xmlexists('/b' passing xmltype(tags))
-- n <- transformation docs.doc docs.id
-- (rows) <- filter docs.tags

-- case: XMLSERIALIZE and XMLPARSE [oracle, postgres]
select xmlserialize(content doc as varchar(99)) as s, xmlparse(document tags) as x from docs
-- s <- transformation docs.doc
-- x <- transformation docs.tags

-- case: lagInFrame picks one row [clickhouse]
select lagInFrame(a) over (order by b) as before from t
-- before <- transformation t.a, window t.b

-- case: ST_Union aggregates only with one argument [postgres]
select st_union(a) as merged, st_union(id, b) as pair from t group by id, b
-- merged <- aggregation t.a
-- pair <- transformation t.id t.b
-- (rows) <- group_by t.id t.b

-- case: the long names of aggregates [teradata]
select maximum(a) as hi, average(b) as mid from t
-- hi <- aggregation t.a
-- mid <- aggregation t.b

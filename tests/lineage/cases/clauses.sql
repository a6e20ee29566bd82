-- case: columns, expressions and constants [all]
select id, a + b as total, 1 as one, (a) as same from t
-- id <- t.id
-- total <- transformation t.a t.b
-- one <-
-- same <- t.a

-- case: every clause that decides rows [all]
select t.a, sum(u.x) as total from t join u on t.id = u.id where t.b > 0 group by t.a having max(u.y) > 1 order by total
-- a <- t.a
-- total <- aggregation u.x
-- (rows) <- join t.id u.id, filter t.b u.y, group_by t.a, sort u.x

-- case: a CASE condition is not a value [all]
select case when a > 0 then b else id end as c, case a when b then 1 end as d from t
-- c <- conditional t.a, transformation t.b t.id
-- d <- conditional t.a t.b

-- case: window keys [all]
select sum(a) over (partition by id order by b) as running, row_number() over (order by b) as n, lag(a) over (order by id) as previous from t
-- running <- aggregation t.a, window t.id t.b
-- n <- window t.b
-- previous <- transformation t.a, window t.id

-- case: counting rows reads no column [all]
select count(*) as n, count(distinct a) as kinds from t
-- n <-
-- kinds <- aggregation t.a

-- case: named windows build on each other [postgres, bigquery, duckdb, mysql, spark, trino]
select sum(a) over w2 as s from t window w1 as (partition by id), w2 as (w1 order by b)
-- s <- aggregation t.a, window t.id t.b

-- case: QUALIFY on an alias [snowflake, bigquery, duckdb, databricks, teradata, redshift]
select a, row_number() over (partition by id order by b) as n from t qualify n = 1
-- a <- t.a
-- n <- window t.id t.b
-- (rows) <- filter t.id t.b

-- case: aggregate FILTER and ordering [postgres, duckdb, trino]
select sum(a) filter (where b > 0) as s, array_agg(a order by id) as l from t
-- s <- aggregation t.a, conditional t.b
-- l <- aggregation t.a, window t.id

-- case: LISTAGG within group [snowflake, oracle, redshift, trino]
select listagg(name, ',') within group (order by hired) as names from staff
-- names <- aggregation staff.name, window staff.hired

-- case: STRING_AGG within group [tsql]
select string_agg(name, ',') within group (order by hired) as names from staff
-- names <- aggregation staff.name, window staff.hired

-- case: GROUP_CONCAT with an order [mysql]
select group_concat(distinct name order by hired separator ',') as names from staff
-- names <- aggregation staff.name, window staff.hired

-- case: a percentile takes its values from its ordering [postgres, snowflake, oracle, duckdb, spark]
select percentile_cont(0.5) within group (order by a) as middle from t
-- middle <- aggregation t.a, window t.a

-- case: KEEP [oracle]
select max(a) keep (dense_rank first order by b) as m from t
-- m <- aggregation t.a, window t.b

-- case: conditional functions [snowflake]
select iff(a > 0, b, 0) as i, decode(a, 1, b, id) as d, nvl2(a, b, 0) as n, coalesce(a, b) as c from t
-- i <- conditional t.a, transformation t.b
-- d <- conditional t.a, transformation t.b t.id
-- n <- conditional t.a, transformation t.b
-- c <- transformation t.a t.b

-- case: functions that SQLGlot rewrites as conditions [snowflake]
select div0(a, b) as d, zeroifnull(a) as z, nullifzero(b) as n from t
-- d <- transformation t.a t.b
-- z <- transformation t.a
-- n <- transformation t.b

-- case: combinators [clickhouse]
select sumIf(a, b > 0) as s, multiIf(a > 0, b, id) as m, quantile(0.5)(a) as q from t
-- s <- aggregation t.a, conditional t.b
-- m <- conditional t.a, transformation t.b t.id
-- q <- aggregation t.a

-- case: ordinals [postgres, snowflake, bigquery, mysql, trino]
select a + 1 as k, max(b) as m from t group by 1 order by 2 desc
-- k <- transformation t.a
-- m <- aggregation t.b
-- (rows) <- group_by t.a, sort t.b

-- case: GROUP BY ALL [snowflake, duckdb, databricks, bigquery]
select a, id + 1 as k, sum(b) / 2 as s from t group by all
-- a <- t.a
-- k <- transformation t.id
-- s <- aggregation t.b
-- (rows) <- group_by t.a t.id

-- case: GROUP BY ALL keeps a key that was aggregated earlier [duckdb]
select s, count(*) as n from (select sum(a) as s from t group by b) group by all order by all
-- s <- aggregation t.a
-- n <-
-- (rows) <- group_by t.a t.b, sort t.a

-- case: ROLLUP and grouping sets [postgres, snowflake, tsql, oracle, trino]
select sum(b) as s from t group by rollup (a), grouping sets ((id), ())
-- s <- aggregation t.b
-- (rows) <- group_by t.a t.id

-- case: ORDER BY prefers the output [all]
select a as b from t order by b
-- b <- t.a
-- (rows) <- sort t.a

-- case: GROUP BY prefers the input [postgres, snowflake, duckdb]
select max(a) as b from t group by b
-- b <- aggregation t.a
-- (rows) <- group_by t.b

-- case: GROUP BY an alias [postgres, snowflake, bigquery, mysql, spark]
select a + 1 as k from t group by k
-- k <- transformation t.a
-- (rows) <- group_by t.a

-- case: an aggregate in HAVING reads the column, not its namesake alias [mysql, snowflake, postgres]
select sum(a + b) as a from t having sum(a) > 0
-- a <- aggregation t.a t.b
-- (rows) <- filter t.a

-- case: HAVING on an alias that hides a column [mysql, bigquery]
select sum(a + b) as a from t having a > 0
-- a <- aggregation t.a t.b
-- (rows) <- filter t.a t.b

-- case: an aggregate's alias cannot be aggregated or filtered on [snowflake, duckdb]
select count(*) as a, sum(a) as s, max(id) as b from t where b > 0
-- a <-
-- s <- aggregation t.a
-- b <- aggregation t.id
-- (rows) <- filter t.b

-- case: an alias inside an ORDER BY expression [bigquery, trino, spark]
select a as b from t order by -b
-- b <- t.a
-- (rows) <- sort t.a

-- case: a column inside an ORDER BY expression [postgres]
select a as b from t order by -b
-- b <- t.a
-- (rows) <- sort t.b

-- case: DISTINCT ON [postgres, duckdb]
select distinct on (a) b from t order by a, id
-- b <- t.b
-- (rows) <- group_by t.a, sort t.a t.id

-- case: a DISTINCT column that is dropped still decides the rows [all]
select a from (select distinct a, b from t) d
-- a <- t.a
-- (rows) <- group_by t.b

-- case: so does one that is kept, once the rows are counted [postgres]
select max(a) as m, count(*) as n from (select distinct a from t) d
-- m <- aggregation t.a
-- n <-
-- (rows) <- group_by t.a

-- case: hierarchical query [oracle, snowflake]
select name, level as depth from staff start with boss is null connect by prior id = boss
-- name <- staff.name
-- depth <-
-- (rows) <- filter staff.boss, join staff.id staff.boss

-- case: DISTRIBUTE and SORT BY [hive, spark]
select id from t distribute by a sort by b
-- id <- t.id
-- (rows) <- sort t.a t.b

-- case: PREWHERE, FINAL and LIMIT BY [clickhouse]
select id from t final prewhere a > 0 limit 1 by b settings max_threads = 1
-- id <- t.id
-- (rows) <- filter t.a t.b

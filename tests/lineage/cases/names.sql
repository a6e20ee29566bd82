-- case: lateral aliases [snowflake, duckdb, redshift, databricks, clickhouse, teradata, generic]
select a + 1 as k, k * b as m from t
-- k <- transformation t.a
-- m <- transformation t.a t.b

-- case: no lateral aliases [postgres, bigquery, tsql, oracle, mysql, trino]
select a + 1 as k, k as m from t
-- k <- transformation t.a
-- m <-
-- gap: column "k" is not in t
-- only with a schema

-- case: a column wins over an alias [snowflake, duckdb, spark]
select coalesce(a, b) as a, a as raw from t
-- a <- transformation t.a t.b
-- raw <- t.a

-- case: an alias wins over a column [clickhouse]
select b as raw, a + b as b from t
-- raw <- transformation t.a t.b
-- b <- transformation t.a t.b

-- case: an alias defined later [teradata, clickhouse]
select k + 1 as m, a as k from t
-- m <- transformation t.a
-- k <- t.a

-- case: an alias in WHERE [snowflake, duckdb, redshift, teradata]
select a + 1 as k from t where k > 0
-- k <- transformation t.a
-- (rows) <- filter t.a

-- case: WITH names an expression [clickhouse]
with a + 1 as k, (select max(x) from u) as top select k * top as m, (b as inner_b) + inner_b as n from t
-- m <- transformation t.a, aggregation u.x
-- n <- transformation t.b

-- case: a name in two tables [postgres, snowflake, bigquery, tsql]
select id, a from t cross join u
-- id <-
-- a <- t.a
-- gap: column "id" is ambiguous

-- case: a name that only the unknown table can have [all]
select a, z from t cross join elsewhere
-- a <- t.a
-- z <- elsewhere.z

-- case: a name that either unknown table could have [all]
select z from here cross join elsewhere
-- z <-
-- gap: could come from any of here, elsewhere

-- case: a qualified use shows whose a bare name is [all]
select z from here join elsewhere on here.z = elsewhere.k
-- z <- here.z
-- (rows) <- join here.z elsewhere.k

-- case: an alias hides a table's name [all]
select t.x from u t
-- x <- u.x

-- case: an unknown qualifier [postgres, snowflake, tsql]
select nobody.a from t
-- a <-
-- gap: column "nobody.a" is not in any table

-- case: quoted names differ by case [postgres, snowflake, oracle, clickhouse]
select "K" as upper_k, "k" as lower_k from (select a as "k", b as "K" from t) d
-- upper_k <- t.b
-- lower_k <- t.a

-- case: a bare name folds down [postgres]
select K from (select a as "k", b as "K" from t) d
-- k <- t.a

-- case: a bare name folds up [snowflake, oracle]
select k from (select a as "k", b as "K" from t) d
-- k <- t.b

-- case: quoting does not make case matter [duckdb, trino, redshift, teradata, tsql]
select "K" from (select a as k from t) d
-- k <- t.a

-- case: nor do backticks [mysql, bigquery, spark, hive]
select `K` from (select a as k from t) d
-- k <- t.a

-- case: a quoted CTE does not hide a table [snowflake, oracle]
with "t" as (select x as a from u) select a from t
-- a <- t.a

-- case: brackets and alias by assignment [tsql]
select top 5 total = [a] + [B], [my name] = t.id, @limit as given from [t] with (nolock)
-- total <- transformation t.a t.b
-- my name <- t.id
-- given <-

-- case: words the engine supplies [oracle]
select rownum as n, sysdate as today, ids.nextval as next_id, user as who, t.rowid as place from t
-- n <-
-- today <-
-- next_id <-
-- who <-
-- place <-

-- case: date parts are not columns [snowflake, tsql, redshift]
select dateadd(day, id, hired) as due, datediff(month, hired, getdate()) as age from staff
-- due <- transformation staff.id staff.hired
-- age <- transformation staff.hired

-- case: date parts in less common functions [tsql]
select date_bucket(week, 1, hired) as bucket, datename(weekday, hired) as label, datetrunc(month, hired) as m from staff
-- bucket <- transformation staff.hired
-- label <- transformation staff.hired
-- m <- transformation staff.hired

-- case: trailing date parts [bigquery]
select date_trunc(hired, month) as m, date_diff(hired, current_date, day) as d, extract(year from hired) as y from staff
-- m <- transformation staff.hired
-- d <- transformation staff.hired
-- y <- transformation staff.hired

-- case: columns by number and by IDENTIFIER [snowflake]
select $2 as second_one, identifier('b') as named from identifier('t')
-- second_one <- t.a
-- named <- t.b

-- case: a table named at run time [snowflake]
select a from identifier($name)
-- a <-
-- gap: not understood
-- gap: column "a" is not fully traced

-- case: unnamed outputs [snowflake]
select a + 1, b::text from t
-- _col_0 <- transformation t.a
-- b <- transformation t.b

-- case: a function names its output [postgres]
select max from (select max(a) from t) d
-- max <- aggregation t.a

-- case: a named expression reaches later CTEs [clickhouse]
with (select max(x) from u) as x, c as (select a + x as k from t) select k from c
-- k <- transformation t.a, aggregation u.x

-- case: IN a CTE by its name [clickhouse]
with wanted as (select x from u) select a from t where id in wanted
-- a <- t.a
-- (rows) <- filter t.id u.x

-- case: an outer alias inside a subquery [snowflake, duckdb]
select a as k, (select max(x) from u where u.y = k) as m from t
-- k <- t.a
-- m <- aggregation u.x
-- (rows) <- filter u.y t.a

-- case: a string as an assigned alias [tsql]
declare @n int = 1; select 'k' = a + @n from t
-- k <- transformation t.a

-- case: an alias in a join's condition [snowflake, teradata, clickhouse]
select t.a + 1 as k from t join u on u.x = k
-- k <- transformation t.a
-- (rows) <- join u.x t.a

-- case: an alias does not stand for itself [snowflake, clickhouse, teradata]
select gone + 1 as gone from t
-- gone <-
-- gap: column "gone" is not in t
-- only with a schema

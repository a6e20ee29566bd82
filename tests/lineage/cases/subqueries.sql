-- case: chained CTEs [all]
with c as (select a + b as k, id from t where a > 0), d as (select k as m from c) select m from d
-- m <- transformation t.a t.b
-- (rows) <- filter t.a

-- case: a CTE named after the table it reads [all]
with t as (select b as a from t) select a from t
-- a <- t.b

-- case: the same, in a union [snowflake, postgres, bigquery]
with t as (select b as a from t union all select x from u) select a from t
-- a <- t.b u.x

-- case: without RECURSIVE a second branch reads the table [postgres, bigquery, duckdb]
with t as (select x as a from u union all select a from t) select a from t
-- a <- u.x t.a

-- case: a nested CTE shadows an outer one [postgres, snowflake, spark]
with c as (select a as k from t) select i.k as inner_k, c.k as outer_k from (with c as (select x as k from u) select k from c) i, c
-- inner_k <- u.x
-- outer_k <- t.a

-- case: a CTE does not see a later one [postgres, snowflake]
with c as (select x from u), u as (select a as x from t) select x from c
-- x <- u.x

-- case: column lists [postgres, tsql, snowflake, trino]
with c (m, n) as (select a, b from t) select q from (select n, m from c) d (q, r)
-- q <- t.b

-- case: a short column list [postgres, duckdb]
select k, b from t as r (k)
-- k <- t.id
-- b <- t.b

-- case: a dead CTE has no edges [all]
with dead as (select x from u where y > 0) select a from t
-- a <- t.a

-- case: recursion to a fixed point [postgres, duckdb, mysql, snowflake, trino]
with recursive r (i, j, k) as (select id, a, b from t union all select j, k, i from r) select i from r
-- i <- t.id t.a t.b

-- case: recursion without the keyword [tsql, oracle, snowflake]
with r (id, path) as (
  select id, name from staff where boss is null
  union all select s.id, concat(r.path, s.name) from staff s join r on s.boss = r.id
) select path from r
-- path <- transformation staff.name
-- (rows) <- filter staff.boss, join staff.boss staff.id

-- case: RECURSIVE lets a CTE read a later one [postgres]
with recursive c as (select k from d), d as (select a as k from t) select k from c
-- k <- t.a

-- case: a correlated scalar subquery [all]
select (select max(u.x) from u where u.id = t.id) as m from t
-- m <- aggregation u.x
-- (rows) <- filter u.id t.id

-- case: a dropped subquery takes its filter with it [postgres]
select a from (select a, (select max(u.x) from u where u.id = t.id) as m from t) d
-- a <- t.a

-- case: IN and EXISTS [all]
select a from t where id in (select id from u where x > 0) and not exists (select p from v where v.id = t.b)
-- a <- t.a
-- (rows) <- filter t.id u.id u.x v.id t.b

-- case: ANY [postgres, snowflake, mysql]
select a from t where b > any (select x from u)
-- a <- t.a
-- (rows) <- filter t.b u.x

-- case: an inner name wins over an outer one [postgres]
select (select max(x) from u where id = b) as m from t
-- m <- aggregation u.x
-- (rows) <- filter u.id t.b
-- only with a schema

-- case: an outer name that an unknown inner table may also have [postgres]
select a from t where exists (select 1 from elsewhere e where e.k = b)
-- a <- t.a
-- (rows) <- filter elsewhere.k
-- gap: or from the outer query
-- only with a schema

-- case: LATERAL [postgres, snowflake, mysql, trino]
select l.k from t, lateral (select t.a + u.x as k from u where u.id = t.id) l
-- k <- transformation t.a u.x
-- (rows) <- filter u.id t.id

-- case: lateral without the word [duckdb]
select k from t, (select t.a + 1 as k)
-- k <- transformation t.a

-- case: APPLY [tsql, oracle]
select l.k from t outer apply (select max(u.x) as k from u where u.id = t.id) l
-- k <- aggregation u.x
-- (rows) <- filter u.id t.id

-- case: a view with a column list [postgres, snowflake, tsql, mysql, oracle, bigquery, spark, teradata]
create view w (m, n) as select a, b + 1 from t
-- m <- t.a
-- n <- transformation t.b

-- case: CREATE TABLE AS [generic, postgres, snowflake, bigquery, duckdb, hive, trino, redshift]
create table w as with c as (select a from t) select a as k from c
-- k <- t.a

-- case: CREATE TABLE AS with data [teradata]
create multiset table w as (sel a as k from t) with data primary index (k)
-- k <- t.a

-- case: REPLACE VIEW with a lock [teradata]
replace view w as locking row for access select a from t
-- a <- t.a

-- case: declared columns match by name [mysql]
create table w (n int, b int) as select a, b from t
-- n <-
-- b <- t.b
-- a <- t.a

-- case: a materialised view [postgres, snowflake, bigquery, oracle]
create materialized view w as select a from t
-- a <- t.a

-- case: a view with options [postgres]
create or replace view w with (security_barrier = true) as select a from t with local check option
-- a <- t.a

-- case: a read-only view [oracle]
create or replace force editionable view w (k) as select a from t with read only
-- k <- t.a

-- case: a late-binding view [redshift]
create view w as select a from t with no schema binding
-- a <- t.a

-- case: a view as the server prints it [mysql]
CREATE ALGORITHM=UNDEFINED DEFINER=`app`@`%` SQL SECURITY DEFINER VIEW `w` AS select `t`.`a` AS `k` from (`t` join `u` on((`t`.`id` = `u`.`id`)))
-- k <- t.a
-- (rows) <- join t.id u.id

-- case: a schema-bound view in batches [tsql]
set ansi_nulls on
go
create or alter view w with schemabinding as select a from t
go
-- a <- t.a

-- case: a recursive view [postgres]
create recursive view w (n) as select a from t union all select n + 1 from w
-- n <- transformation t.a

-- case: pipe syntax [bigquery]
from t |> where a > 0 |> extend a + b as k |> select k
-- k <- transformation t.a t.b
-- (rows) <- filter t.a

-- case: FROM first [duckdb]
from t select k: a
-- k <- t.a

-- case: the right side of a right join is never lateral [duckdb]
select k from t right join (select a as k from u) d on true
-- k <-
-- gap: column "a" is not in u
-- only with a schema

-- case: stars [all]
select v.*, d.* from v, (select a from (select * from t) i) d
-- id <- v.id
-- p <- v.p
-- a <- t.a

-- case: EXCEPT and REPLACE [bigquery, clickhouse]
select * except (id) replace (a + b as a) from t
-- a <- transformation t.a t.b
-- b <- t.b

-- case: EXCLUDE and RENAME [snowflake, duckdb]
select * exclude (id) rename (a as k) from t
-- k <- t.a
-- b <- t.b

-- case: a replaced and a renamed column, read later [snowflake, duckdb]
select a, k, id from (select * replace (a + 1 as a) rename (b as k) from t)
-- a <- transformation t.a
-- k <- t.b
-- id <- t.id

-- case: a qualified exclusion [duckdb]
select * exclude (v.id, b) from t, v
-- id <- t.id
-- a <- t.a
-- p <- v.p

-- case: an excluded column is gone [duckdb]
select a from (select * exclude (a) from t)
-- a <-
-- gap: column "a" is not in

-- case: ILIKE [snowflake]
select * ilike '%o%' from sales
-- region <- sales.region
-- month <- sales.month
-- amount <- sales.amount

-- case: COLUMNS [duckdb]
select max(columns('^(a|b)$')) as "top_\0" from t
-- top_a <- aggregation t.a
-- top_b <- aggregation t.b

-- case: APPLY [clickhouse]
select * except (id) apply (sum) from t
-- sum(a) <- aggregation t.a
-- sum(b) <- aggregation t.b

-- case: a star over an unknown table [all]
select e.*, 1 as one from elsewhere e
-- one <-
-- gap: the columns of elsewhere are not known

-- case: a union matches by position [all]
select a, b from t union all select y, x from u union all select p, 0 from v
-- a <- t.a u.y v.p
-- b <- t.b u.x

-- case: a union of stars [postgres]
select a from (select * from t union all select * from u) d
-- a <- t.a u.x

-- case: a union's known last column [postgres]
select origin from (select *, a as origin from t union all select *, x from u) d
-- origin <- t.a u.x

-- case: ORDER BY after a union [postgres, snowflake]
(select a from t where b > 0) union (select x from u) order by a
-- a <- t.a u.x
-- (rows) <- filter t.b, sort t.a u.x

-- case: EXCEPT returns nothing of its right side [postgres, snowflake, tsql]
select a from t except select x from u
-- a <- t.a
-- (rows) <- filter u.x

-- case: INTERSECT binds tighter [postgres]
select a from t except select x from u intersect select p from v
-- a <- t.a
-- (rows) <- filter u.x v.p

-- case: by name [duckdb, snowflake]
select a, b from t union all by name select x as b, y as c from u
-- a <- t.a
-- b <- t.b u.x
-- c <- u.y

-- case: by name, shared columns only [bigquery]
select a, b from t inner union all by name select x as b, y as c from u
-- b <- t.b u.x

-- case: by name over stars [duckdb]
select id from (select * from t union all by name select * from u)
-- id <- t.id u.id

-- case: sides of different width [postgres]
select a, b from t union all select x from u
-- a <- t.a
-- b <- t.b
-- gap: have 2 and 1 columns

-- case: a star filtered by LIKE [duckdb]
select * like '%n', * not like '%o%' from (select region, month as m from sales)
-- region <- sales.region
-- m <- sales.month

-- case: columns chosen by a pattern [hive]
select `(id)?+.+` from t
-- gap: chosen by the pattern

-- case: EXCEPT of different widths [postgres]
select a, b from t except select x from u
-- a <- t.a
-- b <- t.b
-- gap: have 2 and 1 columns

-- case: a star with a list of new names [trino]
select t.* as (p, q, r) from t
-- p <- t.id
-- q <- t.a
-- r <- t.b

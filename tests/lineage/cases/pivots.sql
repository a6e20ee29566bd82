-- case: PIVOT [duckdb, spark, bigquery]
select * from sales pivot (sum(amount) for month in ('jan', 'feb' as second))
-- region <- sales.region
-- jan <- aggregation sales.amount, conditional sales.month
-- second <- aggregation sales.amount, conditional sales.month
-- (rows) <- group_by sales.region

-- case: PIVOT keeps the quotes in its names [snowflake, oracle]
select "'jan'" as jan from (select region, month, amount from sales) pivot (sum(amount) for month in ('jan', 'feb'))
-- jan <- aggregation sales.amount, conditional sales.month
-- (rows) <- group_by sales.region

-- case: PIVOT with a column list [snowflake]
select p.r, p.j from sales pivot (sum(amount) for month in ('jan', 'feb')) as p (r, j, f)
-- r <- sales.region
-- j <- aggregation sales.amount, conditional sales.month
-- (rows) <- group_by sales.region

-- case: PIVOT on bracketed values [tsql]
select p.region, [jan] from (select region, month, amount from sales) s pivot (sum(amount) for month in ([jan], [feb])) p
-- region <- sales.region
-- jan <- aggregation sales.amount, conditional sales.month
-- (rows) <- group_by sales.region

-- case: two aggregates [duckdb, spark, oracle]
select * from t pivot (sum(a) as s, max(b) as m for id in (1 as one))
-- one_s <- aggregation t.a, conditional t.id
-- one_m <- aggregation t.b, conditional t.id

-- case: two aggregates, named first [bigquery]
select * from t pivot (sum(a) as s, max(b) as m for id in (1))
-- s_1 <- aggregation t.a, conditional t.id
-- m_1 <- aggregation t.b, conditional t.id

-- case: the PIVOT statement [duckdb]
pivot sales on month in ('jan') using sum(amount) group by region
-- region <- sales.region
-- jan <- aggregation sales.amount, conditional sales.month
-- (rows) <- group_by sales.region

-- case: columns that depend on the data [snowflake]
select * from sales pivot (sum(amount) for month in (any order by month))
-- region <- sales.region
-- (rows) <- group_by sales.region
-- gap: dynamic PIVOT

-- case: UNPIVOT [snowflake, bigquery, tsql, oracle, spark, duckdb, redshift]
select id, month, amount from wide unpivot (amount for month in (jan, feb)) p
-- id <- wide.id
-- month <-
-- amount <- transformation wide.jan wide.feb

-- case: UNPIVOT of pairs [bigquery, oracle]
select m, n from (select t.a, t.b, u.x, u.y from t, u) unpivot ((m, n) for origin in ((a, b) as 't', (x, y) as 'u'))
-- m <- transformation t.a u.x
-- n <- transformation t.b u.y

-- case: the UNPIVOT statement [duckdb]
unpivot wide on columns(* exclude (id)) into name month value amount
-- id <- wide.id
-- month <-
-- amount <- transformation wide.jan wide.feb

-- case: a join after a pivot [snowflake, tsql]
select p.amount, u.x from wide unpivot (amount for month in (jan, feb)) p join u on u.id = p.id
-- amount <- transformation wide.jan wide.feb
-- x <- u.x
-- (rows) <- join u.id wide.id

-- case: MATCH_RECOGNIZE [snowflake, oracle, trino]
select * from t match_recognize (partition by id order by b measures max(up.a) as peak pattern (up+) define up as a > 0)
-- id <- t.id
-- peak <- aggregation t.a, window t.id t.b
-- (rows) <- filter t.a, group_by t.id

-- case: values from a subquery [snowflake]
select jan from sales pivot (sum(amount) for month in (select p from v))
-- jan <- aggregation sales.amount, conditional sales.month
-- (rows) <- group_by sales.region, filter v.p

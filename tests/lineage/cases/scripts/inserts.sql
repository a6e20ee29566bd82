-- case: a column list [all]
insert into o (m, k) select a + 1, id from t where b > 0
-- o.m <- transformation t.a
-- o.k <- t.id
-- o (rows) <- filter t.b
-- columns of o: k m n

-- case: by position [all]
insert into o select * from t
-- o.k <- t.id
-- o.m <- t.a
-- o.n <- t.b

-- case: by position into a table that the script made [all]
create table w (c1 int, c2 varchar(10), primary key (c1));
insert into w select x, y from u
-- w.c1 <- u.x
-- w.c2 <- u.y

-- case: by position into an unknown table [all]
insert into elsewhere select a from t where b = 1
-- elsewhere (rows) <- filter t.b
-- gap in elsewhere: the columns of elsewhere are not known

-- case: constants need no columns [all]
insert into elsewhere values (1, 'a'), (2, 'b')

-- case: subqueries among VALUES [all]
insert into p (q, r) values (1, (select max(a) from t)), ((select min(x) from u), default)
-- p.q <- aggregation u.x
-- p.r <- aggregation t.a

-- case: too few values [snowflake, tsql, mysql]
insert into o select a, b from t
-- gap in o: 2 values are given for 3 columns

-- case: the last columns may be left out [postgres, redshift]
insert into o select a, b from t
-- o.k <- t.a
-- o.m <- t.b

-- case: an identity column is skipped [tsql]
create table #w (n int identity(1, 1), c int, d as c * 2, e int)
insert #w with (tablock) select a, b from t
-- #w.c <- t.a
-- #w.e <- t.b
-- #w.d <- transformation #w.c

-- case: a column that the target lacks [all]
insert into p (q, gone) select a, b from t
-- p.q <- t.a
-- gap in p: "gone" is not in p
-- only with a schema

-- case: WITH before INSERT [postgres, tsql, duckdb, spark, hive, generic]
with c as (select a, b from t), d as (select a + b as s from c) insert into p (q) select s from d
-- p.q <- transformation t.a t.b

-- case: WITH after INSERT, and a union in brackets [snowflake, bigquery, postgres, oracle, mysql, trino]
insert into p (q) with c as (select a from t) select a from c;
insert into p (r) (select b from t union all select x from u)
-- p.q <- t.a
-- p.r <- t.b u.x

-- case: static and dynamic partitions [hive, spark, databricks]
insert overwrite table daily partition (country = 'fr', dt) select id, a, b from t
-- daily.id <- t.id
-- daily.total <- t.a
-- daily.dt <- t.b

-- case: partition columns come last [hive, spark]
create table w (c int) partitioned by (d string) stored as parquet;
alter table w add columns (e int);
insert into table w partition (d) select id, a, b from t
-- w.c <- t.id
-- w.e <- t.a
-- w.d <- t.b

-- case: a partition and a column list [hive, databricks]
insert into daily partition (country = 'fr', dt) (total, id) select a, id, b from t
-- daily.id <- t.id
-- daily.total <- t.a
-- daily.dt <- t.b

-- case: a named partition is not a column [oracle, mysql]
insert into p partition (p2024) (q) select a from t
-- p.q <- t.a

-- case: OVERWRITE INTO [snowflake]
insert overwrite into p select a, b from t
-- p.q <- t.a
-- p.r <- t.b

-- case: BY NAME [duckdb, databricks]
insert into o by name select a as n, id as k from t
-- o.n <- t.a
-- o.k <- t.id

-- case: REPLACE WHERE [databricks]
insert into p replace where q > 1 select a, b from t
-- p.q <- t.a
-- p.r <- t.b
-- p (rows) <- filter p.q

-- case: INSERT ALL [snowflake, oracle]
insert all into p (q) values (a + 1) into o select id, a, b from t
-- p.q <- transformation t.a
-- o.k <- t.id
-- o.m <- t.a
-- o.n <- t.b

-- case: INSERT FIRST [snowflake, oracle]
insert first
  when a > 1 then into p (q) values (id)
  when b > 1 then into o (k) values (id)
  else into u (x) values (id)
select id, a, b from t
-- p.q <- t.id
-- p (rows) <- filter t.a
-- o.k <- t.id
-- o (rows) <- filter t.a t.b
-- u.x <- t.id
-- u (rows) <- filter t.a t.b

-- case: FROM first [hive, spark]
from t join u on t.id = u.id
insert overwrite table p select t.a, u.x where t.b > 0
insert into o (k, m) select t.a, sum(u.y) group by t.a
-- p.q <- t.a
-- p.r <- u.x
-- p (rows) <- join t.id u.id, filter t.b
-- o.k <- t.a
-- o.m <- aggregation u.y
-- o (rows) <- join t.id u.id, group_by t.a

-- case: ON CONFLICT [postgres, duckdb]
insert into o as old (k, m) select id, a from t
on conflict (k) do update set n = excluded.m + old.n where n < 5
-- o.k <- t.id
-- o.m <- t.a
-- o.n <- transformation t.a o.n
-- o (rows) <- join o.k t.id, filter o.n

-- case: ON DUPLICATE KEY [mysql]
insert ignore into o (k, m) select id, a from t on duplicate key update n = values(m), m = m + t.b
-- o.k <- t.id
-- o.m <- t.a, transformation o.m t.b
-- o.n <- t.a
-- only with a schema

-- case: a row alias, and INSERT SET [mysql]
insert into o (k, m) values (1, (select max(a) from t)) as new on duplicate key update n = new.m;
insert into p set q = (select min(x) from u), r = 2
-- o.m <- aggregation t.a
-- o.n <- aggregation t.a
-- p.q <- aggregation u.x

-- case: REPLACE INTO [mysql]
replace into p (q, r) select a, b from t
-- p.q <- t.a
-- p.r <- t.b

-- case: RETURNING [postgres, duckdb]
insert into p (q) select a from t returning r, q + 1 as next
-- p.q <- t.a
-- result.r <- p.r
-- result.next <- transformation p.q

-- case: OUTPUT INTO [tsql]
insert into p (q) output inserted.q, inserted.r into o (k, m) select a from t
-- p.q <- t.a
-- o.k <- p.q
-- o.m <- p.r

-- case: rows moved by a CTE [postgres]
with moved as (delete from t where b < 0 returning *), kept as (select id, a from moved)
insert into p select * from kept
-- t (rows) <- filter t.b
-- p.q <- t.id
-- p.r <- t.a
-- p (rows) <- filter t.b

-- case: options around the query [postgres]
insert into twin overriding system value table t on conflict do nothing;
insert into p default values
-- twin.id <- t.id
-- twin.a <- t.a
-- twin.b <- t.b

-- case: settings and data formats [clickhouse]
insert into p (q) settings async_insert = 1 select a from t;
insert into o (* except (m)) select x, y from u;
insert into p format CSV
-- p.q <- t.a
-- o.k <- u.x
-- o.n <- u.y

-- case: abbreviations [teradata]
ins p (q) sel a from t;
ins p (1, 2);
upd o set m = n where k = 1 else insert into o (k) values (1);
del from u all
-- p.q <- t.a
-- o.m <- o.n
-- o (rows) <- filter o.k

-- case: hints, aliases and error logs [oracle]
insert /*+ append */ into p z (z.q) select a from t log errors into err$_p reject limit unlimited
-- p.q <- t.a

-- case: a clone [snowflake, bigquery, databricks]
create or replace table w clone p
-- w.q <- p.q
-- w.r <- p.r

-- case: LIKE copies columns and no rows [snowflake, bigquery, mysql, hive, spark]
create table w like p;
insert into w select a, b from t
-- w.q <- t.a
-- w.r <- t.b

-- case: LIKE among other columns [postgres, redshift, trino]
create table w (first_one int, like p including defaults, last_one int)
-- columns of w: first_one q r last_one

-- case: a table AS another [teradata]
create multiset volatile table w, no log as p with data on commit preserve rows;
create table e as p with no data
-- w.q <- p.q
-- w.r <- p.r
-- columns of e: q r

-- case: a renamed table [snowflake, postgres, mysql, bigquery, duckdb, oracle, hive, trino]
create table w as select a from t;
alter table w rename to z;
select * from z
-- w.a <- t.a
-- z.a <- w.a
-- result.a <- z.a

-- case: RENAME TABLE [mysql, clickhouse]
create table w as select a as q from t;
rename table p to old_p, w to p
-- w.q <- t.a
-- old_p.q <- p.q
-- old_p.r <- p.r
-- p.q <- w.q

-- case: a swap [snowflake]
alter table t swap with twin
-- t.id <- twin.id
-- t.a <- twin.a
-- t.b <- twin.b
-- twin.id <- t.id
-- twin.a <- t.a
-- twin.b <- t.b

-- case: changed columns [postgres, snowflake, duckdb, mysql, bigquery, trino, clickhouse, databricks]
alter table t add column c int;
alter table t drop column a;
alter table t rename column b to d;
create view w as select * from t
-- t.d <- t.b
-- w.id <- t.id
-- w.d <- t.d
-- w.c <- t.c
-- columns of w: id d c

-- case: placed columns [mysql]
alter table p add c int first, add key by_r (r), change q s bigint after r, add d int after c;
create table w like p
-- p.s <- p.q
-- columns of w: c d r s

-- case: sp_rename [tsql]
exec sp_rename 'p.q', 's', 'COLUMN'
exec sp_rename 'p', 'w'
-- p.s <- p.q
-- w.s <- p.s
-- w.r <- p.r

-- case: a dropped table is forgotten [all]
create table w (c int);
drop table if exists w;
create table if not exists w (d int, e int);
create table if not exists w (f int);
insert into w select a, b from t
-- w.d <- t.a
-- w.e <- t.b

-- case: the search path [postgres, redshift]
create table base.w (c int);
set search_path to mart, base;
create table z as select * from w
-- mart.z.c <- base.w.c

-- case: the usual schema may be left out [tsql]
create table dbo.w (c int); insert w select a from t
-- dbo.w.c <- t.a

-- case: a star over unknown columns is followed once they are named [all]
create table w as select * from elsewhere;
insert into p (q) select c from w
-- w.c <- elsewhere.c
-- p.q <- w.c
-- gap in w: the columns of elsewhere are not known

-- case: harmless statements [all]
begin transaction; grant select, insert on t to reporting; set timezone = 'UTC'; truncate table o;
create index i on t (a); comment on table t is 'x'; alter table t add constraint c primary key (id);
analyze t; create schema s; drop index i; commit

-- case: a bad statement loses no other [all]
insert into p (q) select a from t;
insert into o (k) select (a from t;
insert into p (r) select b from t
-- p.q <- t.a
-- p.r <- t.b
-- gap in o: cannot parse line 2

-- case: a BTEQ script [teradata]
.logon host/user,it's
.set width 200
database mart;
bt;
locking row for access insert into w (c) sel a from sales.s;
.if errorcode <> 0 then .quit 8
collect statistics on w column (c);
et;
.logoff
-- mart.w.c <- sales.s.a

-- case: a dump [postgres]
\set ON_ERROR_STOP on
copy p (q, r) from stdin;
1	it's
\.
copy (select a from t) to '/out.csv'
-- result.a <- t.a

-- case: UNLOAD [redshift]
unload ('select a from t where b = ''x''') to 's3://bucket/key' iam_role default
-- result.a <- t.a
-- result (rows) <- filter t.b

-- case: a missing semicolon hides nothing [snowflake, postgres, oracle, mysql, hive]
truncate table p
insert into p (q) select a from t
-- gap in result: lacks its semicolon

-- case: a view in a dump's comments [mysql]
/*!50001 create algorithm=undefined */
/*!50013 definer=`root`@`localhost` sql security definer */
/*!50001 view `w` as select `t`.`a` as `c` from `t` */;
-- w.c <- t.a

-- case: substituted names agree between statements [hive, spark]
create table ${hivevar:db}.w as select a from t;
insert into p (q) select * from ${hivevar:db}.w
-- db.w.a <- t.a
-- p.q <- db.w.a

-- case: EXEC ends with its line [oracle]
exec dbms_stats.gather_table_stats('s', 't')
insert into p (q) select a from t;
-- p.q <- t.a

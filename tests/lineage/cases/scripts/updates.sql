-- case: a plain UPDATE [all]
update t set a = b + 1, b = 0 where id = 3
-- t.a <- transformation t.b
-- t (rows) <- filter t.id

-- case: a correlated subquery [all]
update o set m = (select max(t.a) from t where t.id = o.k)
-- o.m <- aggregation t.a
-- o (rows) <- filter t.id o.k

-- case: UPDATE FROM [postgres, snowflake, redshift, duckdb, bigquery, generic]
update o as z set m = t.a, n = case when u.x is distinct from 1 then u.y end from t join u on u.id = t.id where z.k = t.id
-- o.m <- t.a
-- o.n <- conditional u.x, transformation u.y
-- o (rows) <- join t.id u.id, filter o.k t.id

-- case: the target is an alias of the FROM clause [tsql]
update top (10) z set z.m += t.a, n = b from o z with (rowlock) inner join t on t.id = z.k option (maxdop 1)
-- o.m <- transformation o.m t.a
-- o.n <- t.b
-- o (rows) <- join t.id o.k

-- case: the target is aliased in the FROM clause [tsql]
update o set m = n from o z join t on t.id = z.k
-- o.m <- o.n
-- o (rows) <- join t.id o.k

-- case: FROM before SET [teradata]
update z from o z, t set m = t.a where z.k = t.id
-- o.m <- t.a
-- o (rows) <- filter o.k t.id

-- case: several tables [mysql]
update low_priority o join t on t.id = o.k set o.m = t.a, t.b = o.n
-- o.m <- t.a
-- t.b <- o.n
-- o (rows) <- join t.id o.k
-- t (rows) <- join t.id o.k

-- case: ORDER BY and LIMIT [mysql]
update t set a = 1 order by b desc limit 5
-- t (rows) <- sort t.b

-- case: tuples [postgres, oracle, duckdb]
update o set (m, n) = (select t.a, t.b from t where t.id = o.k);
update p set (q, r) = (r, 1)
-- o.m <- t.a
-- o.n <- t.b
-- o (rows) <- filter t.id o.k
-- p.q <- p.r

-- case: through a CTE [tsql]
with c as (select m as value, row_number() over (order by k) as place from o) update c set value = place
-- o.m <- window o.k

-- case: through a subquery [oracle]
update (select o.m, t.a from o join t on t.id = o.k) set m = a
-- o.m <- t.a
-- o (rows) <- join t.id o.k

-- case: mutations [clickhouse]
alter table t on cluster main update a = b where id = 1;
alter table u delete where x = 1
-- t.a <- t.b
-- t (rows) <- filter t.id
-- u (rows) <- filter u.x

-- case: OUTPUT of both versions [tsql]
update t set a = 1 output deleted.a, inserted.b into p where id = 1
-- t (rows) <- filter t.id
-- p.q <- t.a
-- p.r <- t.b
-- p (rows) <- filter t.id

-- case: a plain DELETE [all]
delete from t where t.id in (select u.id from u where u.x = 1)
-- t (rows) <- filter t.id u.id u.x

-- case: DELETE USING [postgres, snowflake, redshift, duckdb]
delete from t using u where u.id = t.id
-- t (rows) <- filter t.id u.id

-- case: DELETE of a join [tsql, mysql]
delete z from t z left join u on u.id = z.id where u.x is null
-- t (rows) <- join t.id u.id, filter u.x

-- case: DELETE from two tables [mysql]
delete from t, u using t join u on u.id = t.id
-- t (rows) <- join t.id u.id
-- u (rows) <- join t.id u.id

-- case: duplicates deleted through a CTE [tsql]
with c as (select row_number() over (partition by a order by b) as place from t) delete from c where place > 1
-- t (rows) <- filter t.a t.b

-- case: MERGE [snowflake, bigquery, postgres, redshift, databricks, duckdb, tsql, oracle, trino, hive, teradata, generic]
merge into o z using (select id, a, b from t) s on (z.k = s.id)
when matched and s.b = 0 then delete
when matched then update set m = z.m + s.a
when not matched then insert (k, n) values (id, s.b);
-- o.m <- transformation o.m t.a
-- o.k <- t.id
-- o.n <- t.b
-- o (rows) <- join o.k t.id, filter t.b

-- case: an insert sees only the source [snowflake, bigquery, tsql]
merge into twin using t on twin.id = t.id when not matched then insert values (id, b, a);
-- twin.id <- t.id
-- twin.a <- t.b
-- twin.b <- t.a
-- twin (rows) <- join twin.id t.id

-- case: stars [databricks, spark]
merge with schema evolution into twin using (select b, a, id, 1 as extra from t) s on twin.id = s.id
when matched then update set * when not matched then insert *
when not matched by source and a = 0 then delete
-- twin.id <- t.id
-- twin.a <- t.a
-- twin.b <- t.b
-- twin (rows) <- join twin.id t.id, filter twin.a
-- only with a schema

-- case: INSERT ROW [bigquery]
merge o using t on false when not matched by target then insert row
-- o.k <- t.id
-- o.m <- t.a
-- o.n <- t.b

-- case: WHERE in a merge's actions [oracle]
merge into o using t on (o.k = t.id)
when matched then update set o.m = t.a where t.b > 0 delete where o.n = 1
when not matched then insert (o.k) values (t.id) where t.a > 0
-- o.m <- t.a
-- o.k <- t.id
-- o (rows) <- join o.k t.id, filter t.b o.n t.a

-- case: USING columns [duckdb]
merge into twin using t using (id) when matched then update when not matched then insert by name
-- twin.id <- t.id
-- twin.a <- t.a
-- twin.b <- t.b
-- twin (rows) <- join twin.id t.id

-- case: inserting what a merge outputs [tsql]
insert into p (q) select changed from (
  merge o with (holdlock) as z using t on z.k = t.id when matched then update set m = 0 output $action, t.a
) as c (verb, changed) where verb = 'UPDATE';
-- o (rows) <- join o.k t.id
-- p.q <- t.a
-- p (rows) <- join o.k t.id

-- case: a table that no FROM lists [teradata]
update o set m = t.a where o.k = t.id
-- o.m <- t.a
-- o (rows) <- filter o.k t.id

-- case: USING takes the left side [postgres, snowflake, bigquery, mysql, duckdb, oracle]
select id from t left join u using (id)
-- id <- t.id
-- (rows) <- join t.id u.id

-- case: USING in a right join [postgres, snowflake, bigquery]
select id from t right join u using (id)
-- id <- u.id
-- (rows) <- join t.id u.id

-- case: USING in full joins [postgres, snowflake, duckdb]
select id, t.id as left_id from t full join u using (id) full join v using (id)
-- id <- transformation t.id u.id v.id
-- left_id <- t.id
-- (rows) <- join t.id u.id v.id

-- case: a star gives the USING column once, and first [postgres, snowflake]
select * from (select a, id from t) l join v using (id)
-- id <- t.id
-- a <- t.a
-- p <- v.p
-- (rows) <- join t.id v.id

-- case: a star leaves the USING column in place [duckdb]
select * from (select a, id from t) l join v using (id)
-- a <- t.a
-- id <- t.id
-- p <- v.p
-- (rows) <- join t.id v.id

-- case: USING after a comma joins only its neighbours [postgres, mysql]
select x from t, u join v using (id)
-- x <- u.x
-- (rows) <- join u.id v.id

-- case: NATURAL [postgres, mysql, oracle]
select * from t natural join v
-- id <- t.id
-- a <- t.a
-- b <- t.b
-- p <- v.p
-- (rows) <- join t.id v.id

-- case: parenthesised joins [postgres, tsql, mysql, snowflake]
select t.a, v.p from (t left join (u join v on u.id = v.id) on t.id = u.x)
-- a <- t.a
-- p <- v.p
-- (rows) <- join u.id v.id t.id u.x

-- case: nested joins without parentheses [tsql, postgres]
select v.p from t join u join v on u.id = v.id on t.id = u.x
-- p <- v.p
-- (rows) <- join u.id v.id t.id u.x

-- case: an aliased join [postgres]
select j.x from (t join u using (id)) j
-- x <- u.x
-- (rows) <- join t.id u.id

-- case: a join that starts with a subquery [postgres]
select d.k, u.x from ((select a as k from t) d join u on d.k = u.id)
-- k <- t.a
-- x <- u.x
-- (rows) <- join t.a u.id

-- case: a semi join gives no columns [spark, hive, duckdb]
select id from t left semi join u on t.a = u.x
-- id <- t.id
-- (rows) <- join t.a u.x

-- case: ASOF [snowflake]
select u.x from t asof join u match_condition (t.a >= u.y) on t.id = u.id
-- x <- u.x
-- (rows) <- join t.a u.y t.id u.id

-- case: the old outer join mark [oracle]
select u.x from t, u where t.id = u.id (+)
-- x <- u.x
-- (rows) <- filter t.id u.id

-- case: a self join [all]
select s.name, b.name as boss_name from staff s join staff b on s.boss = b.id
-- name <- staff.name
-- boss_name <- staff.name
-- (rows) <- join staff.boss staff.id

-- case: an alias for the USING columns [postgres, generic]
select j.id as k, j.*, t.a, v.p from t right join u using (id) as j join v using (id)
-- k <- u.id
-- id <- u.id
-- a <- t.a
-- p <- v.p
-- (rows) <- join t.id u.id v.id

-- case: the alias of USING has only those columns [postgres]
select j.a from t join u using (id) as j
-- a <-
-- (rows) <- join t.id u.id
-- gap: j.a

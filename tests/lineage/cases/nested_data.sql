-- case: a field names its top-level column [bigquery, spark, duckdb, trino, hive]
select addr.city, d.addr.zip from docs d
-- city <- transformation docs.addr
-- zip <- transformation docs.addr

-- case: a composite's field [postgres]
select (addr).city, (d).id from docs d
-- city <- transformation docs.addr
-- id <- docs.id

-- case: JSON paths [snowflake, databricks]
select doc:user.name::string as who, doc['k'] as k from docs
-- who <- transformation docs.doc
-- k <- transformation docs.doc

-- case: JSON operators, also as arguments [postgres, duckdb, mysql]
select doc ->> '$.a' as a, json_depth_of(doc -> '$.b') as b, coalesce(doc -> '$.c', doc -> '$.d') as c from docs
-- a <- transformation docs.doc
-- b <- transformation docs.doc
-- c <- transformation docs.doc

-- case: a built struct keeps its fields apart [bigquery, spark]
select s.m from (select struct(a as m, b as n) as s from t) d
-- m <- t.a

-- case: so does named_struct [spark, hive]
select s.m from (select named_struct('m', a, 'n', b) as s from t) d
-- m <- t.a

-- case: so does a struct literal [duckdb]
select s.m, s['n'] as n from (select {'m': a, 'n': b} as s from t) d
-- m <- t.a
-- n <- transformation t.b

-- case: so does an object [snowflake]
select o:m as m, o['n'] as n from (select object_construct('m', a, 'n', b) as o from t) d
-- m <- transformation t.a
-- n <- transformation t.b

-- case: an object whose key is a column [snowflake]
select object_construct(region, amount, 'm', month) as o, {'k': amount} as p from sales
-- o <- transformation sales.region sales.amount sales.month
-- p <- transformation sales.amount

-- case: a cast names a row's fields [trino]
select r.n from (select cast(row(a, b) as row(m int, n int)) as r from t) d
-- n <- transformation t.b

-- case: the star of a declared struct [bigquery, spark, duckdb]
select addr.* from docs
-- city <- transformation docs.addr
-- zip <- transformation docs.addr

-- case: a whole row [postgres, bigquery, duckdb]
select to_json(r) as j from v r
-- j <- transformation v.id v.p

-- case: a star as an argument [snowflake]
select object_construct(*) as o, hash(*) as h from v
-- o <- transformation v.id v.p
-- h <- transformation v.id v.p

-- case: the latest row of each group [bigquery]
select latest.a from (select array_agg(r order by b desc limit 1)[offset(0)] as latest from t r group by id)
-- a <- aggregation t.a, window t.b
-- (rows) <- group_by t.id

-- case: UNNEST of structs [bigquery]
select d.id, i.sku, qty, n from docs d, unnest(d.items) i with offset n
-- id <- docs.id
-- sku <- transformation docs.items
-- qty <- transformation docs.items
-- n <- transformation docs.items
-- only with a schema

-- case: UNNEST without the word [bigquery, redshift]
select d.id, i.sku from docs d, d.items i
-- id <- docs.id
-- sku <- transformation docs.items

-- case: UNNEST in a subquery [bigquery]
select array(select s * id from unnest(scores) s where s > 0) as scaled, (select max(i.qty) from d.items i) as most from docs d
-- scaled <- transformation docs.scores docs.id
-- most <- aggregation docs.items
-- (rows) <- filter docs.scores

-- case: UNNEST of a built array [bigquery]
select e.k, val from t, unnest([struct('a' as k, a as val), struct('b', b)]) e
-- k <-
-- val <- transformation t.a t.b

-- case: SELECT AS STRUCT [bigquery]
select s.m from (select (select as struct t.a as m, t.b as n) as s from t)
-- m <- t.a

-- case: an unnested array that is not selected still multiplies rows [bigquery]
select id from docs, unnest(tags) tag
-- id <- docs.id
-- (rows) <- join docs.tags

-- case: UNNEST of two arrays [postgres, trino]
select e.tag, e.score from docs cross join unnest(tags, scores) as e (tag, score)
-- tag <- transformation docs.tags
-- score <- transformation docs.scores

-- case: UNNEST of a map, numbered [trino]
select k, val, n from docs cross join unnest(attrs) with ordinality as e (k, val, n)
-- k <- transformation docs.attrs
-- val <- transformation docs.attrs
-- n <- transformation docs.attrs

-- case: an alias names a function's one column [postgres]
select id, tag, e ->> 'k' as k from docs, unnest(tags) tag, jsonb_array_elements(doc -> 'list') e
-- id <- docs.id
-- tag <- transformation docs.tags
-- k <- transformation docs.doc

-- case: JSON functions in FROM [postgres]
select e.key, r.n from docs cross join lateral jsonb_each(doc) e, jsonb_to_record(e.value) as r (n int)
-- key <- transformation docs.doc
-- n <- transformation docs.doc

-- case: a series [postgres]
select g from t, generate_series(a, b) g
-- g <- transformation t.a t.b

-- case: UNNEST in the select list [postgres, duckdb]
select id, unnest(tags) as tag from docs
-- id <- docs.id
-- tag <- transformation docs.tags

-- case: FLATTEN twice [snowflake]
select id, g.value:k as k, f.index as n from docs, lateral flatten(input => doc, outer => true) f, table(flatten(f.value)) g
-- id <- docs.id
-- k <- transformation docs.doc
-- n <- transformation docs.doc

-- case: SPLIT_TO_TABLE [snowflake]
select value as word from staff, lateral split_to_table(name, ' ')
-- word <- transformation staff.name

-- case: lateral views [spark, hive]
select id, n, tag, k from docs lateral view outer posexplode(tags) e as n, tag lateral view explode(attrs) m as k, val
-- id <- docs.id
-- n <- transformation docs.tags
-- tag <- transformation docs.tags
-- k <- transformation docs.attrs

-- case: a join on a lateral view [spark]
select u.x from docs lateral view explode(scores) e as score join u on u.id = e.score
-- x <- u.x
-- (rows) <- join u.id docs.scores

-- case: generators in the select list [spark]
select explode(attrs) as (k, val), inline(items) from docs
-- k <- transformation docs.attrs
-- val <- transformation docs.attrs
-- sku <- transformation docs.items
-- qty <- transformation docs.items

-- case: stack [spark]
select stack(2, 'jan', jan, 'feb', feb) as (month, amount) from wide
-- month <-
-- amount <- transformation wide.jan wide.feb

-- case: ARRAY JOIN [clickhouse]
select id, tag, scores from docs array join tags as tag, scores
-- id <- docs.id
-- tag <- transformation docs.tags
-- scores <- transformation docs.scores

-- case: OPENJSON and STRING_SPLIT [tsql]
select j.n, s.value as word from docs cross apply openjson(doc) with (n int '$.n') j cross apply string_split(tags, ',') s
-- n <- transformation docs.doc
-- word <- transformation docs.tags

-- case: XML methods [tsql]
select doc.value('/a', 'int') as a, n.c.value('.', 'int') as b from docs cross apply doc.nodes('/b') n (c)
-- a <- transformation docs.doc
-- b <- transformation docs.doc

-- case: JSON_TABLE [oracle, mysql]
select j.n from docs d, json_table(d.doc, '$[*]' columns (n int path '$.n')) j
-- n <- transformation docs.doc

-- case: a user's table function [tsql]
select f.n from t cross apply dbo.expand(t.a) f
-- n <- transformation t.a
-- gap: table function dbo.expand may read

-- case: VALUES over columns [tsql]
select e.month, e.amount from wide cross apply (values ('jan', jan), ('feb', feb)) e (month, amount)
-- month <-
-- amount <- wide.jan wide.feb

-- case: VALUES of constants [postgres, snowflake, duckdb, spark, trino]
select label from t join (values (1, 'one')) as e (n, label) on e.n = t.a
-- label <-
-- (rows) <- join t.a

-- case: a lambda's parameter is not a column [spark, trino, snowflake, duckdb]
select transform(scores, doc -> doc + id) as shifted from docs
-- shifted <- transformation docs.scores docs.id

-- case: a lambda before its array [clickhouse]
select arrayMap(s -> s + id, scores) as shifted from docs
-- shifted <- transformation docs.scores docs.id

-- case: comprehensions and chained calls [duckdb]
select [s + 1 for s in scores if s > id] as kept, doc.upper() as loud from docs
-- kept <- transformation docs.scores, conditional docs.id
-- loud <- transformation docs.doc

-- case: a file [duckdb]
select n from read_parquet('events.parquet', hive_partitioning = true)
-- n <- events.parquet.n

-- case: an exploded map's default names [spark, hive]
select key, value from docs lateral view explode(attrs) e
-- key <- transformation docs.attrs
-- value <- transformation docs.attrs

-- case: SELECT AS VALUE [bigquery]
select a from (select as value array_agg(r order by b limit 1)[offset(0)] from t r group by id)
-- a <- aggregation t.a, window t.b
-- (rows) <- group_by t.id

-- case: recursive UNNEST [duckdb]
select unnest(items, recursive := true) from docs
-- sku <- transformation docs.items
-- qty <- transformation docs.items

-- case: STRUCT_EXTRACT [duckdb]
select struct_extract({'m': a, 'n': b}, 'm') as m from t
-- m <- transformation t.a

-- case: a nested table [oracle]
select id, column_value as tag from docs, table(tags)
-- id <- docs.id
-- tag <- transformation docs.tags

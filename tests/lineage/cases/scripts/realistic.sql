-- case: an incremental load with a watermark [tsql]
SET ANSI_NULLS ON
GO
SET QUOTED_IDENTIFIER ON
GO
/* Author: etl
   Purpose: it's the nightly load */
ALTER PROCEDURE [etl].[usp_LoadSales]
    @Job NVARCHAR(50) = N'sales', @Debug BIT = 0
WITH RECOMPILE
AS
BEGIN
    SET NOCOUNT ON; SET XACT_ABORT ON;
    DECLARE @Since DATETIME2(3), @Rows INT;
    SELECT @Since = ISNULL(w.loaded_until, '19000101') FROM watermarks AS w WITH (NOLOCK) WHERE w.job = @Job;
    BEGIN TRANSACTION load_sales;
    ;WITH Days AS (
        SELECT CONVERT(DATE, ordered_at) AS d, SUM(amount) AS total, COUNT_BIG(*) AS n
        FROM orders WHERE ordered_at > @Since GROUP BY CONVERT(DATE, ordered_at))
    MERGE daily_sales AS tgt USING Days AS src ON tgt.sold_on = src.d
    WHEN MATCHED THEN UPDATE SET tgt.revenue += src.total
    WHEN NOT MATCHED BY TARGET THEN INSERT (sold_on, revenue, order_count) VALUES (src.d, src.total, src.n);
    SET @Rows = @@ROWCOUNT;
    IF @Debug = 1 RAISERROR('%d rows', 0, 1, @Rows) WITH NOWAIT;
    COMMIT TRANSACTION load_sales;
END
GO
-- daily_sales.sold_on <- transformation orders.ordered_at
-- daily_sales.revenue <- aggregation orders.amount, transformation daily_sales.revenue
-- daily_sales (rows) <- join daily_sales.sold_on orders.ordered_at, group_by orders.ordered_at
-- daily_sales (rows) <- filter orders.ordered_at watermarks.loaded_until watermarks.job

-- case: a staging table with indexes [tsql]
CREATE TABLE #Totals (
    RowId INT IDENTITY(1,1) NOT NULL PRIMARY KEY CLUSTERED,
    [CustomerId] INT NOT NULL,
    Total MONEY NULL DEFAULT (0),
    INDEX ix_customer NONCLUSTERED ([CustomerId])
) ON [PRIMARY]
CREATE NONCLUSTERED INDEX ix2 ON #Totals (Total) INCLUDE ([CustomerId]) WITH (ONLINE = ON)
INSERT INTO #Totals
SELECT customer_id, SUM(amount) FROM orders GROUP BY customer_id
SELECT Who = c.name, T.Total FROM #Totals T JOIN customers c ON c.id = T.[CustomerId]
DROP TABLE #Totals
-- #totals.customerid <- orders.customer_id
-- #totals.total <- aggregation orders.amount
-- #totals (rows) <- group_by orders.customer_id
-- result.who <- customers.name
-- result.total <- #totals.total
-- result (rows) <- join customers.id #totals.customerid

-- case: UPDATE with CROSS APPLY [tsql]
UPDATE o SET o.amount = x.total
FROM orders AS o
CROSS APPLY (SELECT SUM(i.qty * i.price) AS total FROM items i WHERE i.order_id = o.id) x
WHERE o.status <> 'closed'
-- orders.amount <- aggregation items.qty items.price
-- orders (rows) <- filter items.order_id orders.id orders.status

-- case: archiving in batches [tsql]
DECLARE @n INT = 1
WHILE @n > 0
BEGIN
    DELETE TOP (5000) orders
    OUTPUT 'purge', deleted.status, SYSUTCDATETIME() INTO audit_log (what, detail, logged_at)
    WHERE ordered_at < DATEADD(YEAR, -7, GETDATE())
    SELECT @n = @@ROWCOUNT
    WAITFOR DELAY '00:00:01'
END
-- audit_log.detail <- orders.status
-- audit_log (rows) <- filter orders.ordered_at
-- orders (rows) <- filter orders.ordered_at

-- case: an upsert by IF EXISTS [tsql]
CREATE PROC dbo.Restock (@sku VARCHAR(20)) AS
DECLARE @sold INT
SET @sold = (SELECT SUM(qty) FROM items WHERE sku = @sku)
IF NOT EXISTS (SELECT * FROM stock WHERE sku = @sku)
    INSERT stock (sku, on_hand) VALUES (@sku, -@sold)
ELSE
    UPDATE stock SET reorder_at = CASE WHEN @sold > 100 THEN 50 ELSE 10 END WHERE sku = @sku
RETURN 0
-- stock.on_hand <- aggregation items.qty
-- stock.reorder_at <- conditional items.qty
-- stock (rows) <- filter items.sku stock.sku

-- case: errors are logged [tsql]
BEGIN TRY
    TRUNCATE TABLE dim_customer
    SET IDENTITY_INSERT dim_customer ON
    INSERT INTO dim_customer (sk, name) SELECT ROW_NUMBER() OVER (ORDER BY id), LTRIM(RTRIM(name)) FROM customers
    SET IDENTITY_INSERT dim_customer OFF
END TRY
BEGIN CATCH
    DECLARE @msg NVARCHAR(MAX) = ERROR_MESSAGE()
    IF XACT_STATE() <> 0 ROLLBACK TRAN
    INSERT audit_log VALUES (OBJECT_NAME(@@PROCID), @msg, CURRENT_TIMESTAMP);
    THROW 50001, @msg, 1;
END CATCH
-- dim_customer.sk <- window customers.id
-- dim_customer.name <- transformation customers.name

-- case: a recursive CTE feeds an update [tsql]
WITH tree (id, root) AS (
    SELECT id, id FROM employees WHERE manager_id IS NULL
    UNION ALL
    SELECT e.id, t.root FROM employees e JOIN tree t ON t.id = e.manager_id)
UPDATE employees SET dept_id = tree.root FROM tree WHERE tree.id = employees.id
OPTION (MAXRECURSION 0)
-- employees.dept_id <- employees.id
-- employees (rows) <- filter employees.manager_id employees.id, join employees.id employees.manager_id

-- case: a bulk fetch with a limit [oracle]
CREATE OR REPLACE EDITIONABLE PROCEDURE hr.load_dim (p_country IN VARCHAR2 DEFAULT 'FR') AUTHID DEFINER AS
  CURSOR c_src IS SELECT c.id, UPPER(c.name) nm FROM customers c WHERE c.country = p_country;
  TYPE t_src IS TABLE OF c_src%ROWTYPE;
  l_src t_src;
  e_bulk EXCEPTION;
  PRAGMA EXCEPTION_INIT(e_bulk, -24381);
BEGIN
  OPEN c_src;
  LOOP
    FETCH c_src BULK COLLECT INTO l_src LIMIT 1000;
    EXIT WHEN l_src.COUNT = 0;
    FORALL i IN l_src.FIRST .. l_src.LAST SAVE EXCEPTIONS
      INSERT INTO dim_customer (sk, customer_id, name, valid_from)
      VALUES (dim_seq.NEXTVAL, l_src(i).id, l_src(i).nm, SYSDATE);
    COMMIT;
  END LOOP;
  CLOSE c_src;
EXCEPTION
  WHEN e_bulk OR DUP_VAL_ON_INDEX THEN
    FOR j IN 1..SQL%BULK_EXCEPTIONS.COUNT LOOP
      INSERT INTO audit_log (detail) VALUES (SQLERRM(-SQL%BULK_EXCEPTIONS(j).ERROR_CODE));
    END LOOP;
END load_dim;
/
-- dim_customer.customer_id <- customers.id
-- dim_customer.name <- transformation customers.name
-- dim_customer (rows) <- filter customers.country

-- case: a nested block with a default on no data [oracle]
DECLARE
  v_avg employees.salary%TYPE;
  v_bonus NUMBER(10,2);
BEGIN
  FOR d IN (SELECT DISTINCT dept_id FROM employees) LOOP
    BEGIN
      SELECT AVG(salary) INTO v_avg FROM employees WHERE dept_id = d.dept_id;
    EXCEPTION WHEN NO_DATA_FOUND THEN v_avg := 0;
    END;
    v_bonus := ROUND(v_avg * 0.1, 2);
    UPDATE employees e SET e.bonus = v_bonus WHERE e.dept_id = d.dept_id;
  END LOOP;
END;
/
-- employees.bonus <- aggregation employees.salary
-- employees (rows) <- filter employees.dept_id

-- case: a merge from a join [oracle]
MERGE /*+ PARALLEL(4) */ INTO stock s
USING (SELECT i.sku, SUM(i.qty) sold FROM items i, orders o WHERE o.id = i.order_id(+) GROUP BY i.sku) x
ON (s.sku = x.sku)
WHEN NOT MATCHED THEN INSERT (s.sku, s.on_hand) VALUES (x.sku, 0)
WHEN MATCHED THEN UPDATE SET s.on_hand = NVL(s.on_hand, 0) - x.sold
LOG ERRORS INTO err$_stock ('run') REJECT LIMIT 10;
-- stock.sku <- items.sku
-- stock.on_hand <- transformation stock.on_hand, aggregation items.qty
-- stock (rows) <- join stock.sku items.sku, filter orders.id items.order_id, group_by items.sku

-- case: a local function and a record type [oracle]
DECLARE
  TYPE t_pair IS RECORD (who VARCHAR2(80), mail VARCHAR2(200));
  l_pair t_pair;
  PROCEDURE note(p_text VARCHAR2) IS
    PRAGMA AUTONOMOUS_TRANSACTION;
  BEGIN
    INSERT INTO audit_log (what, detail) VALUES ('mail', p_text); COMMIT;
  END;
BEGIN
  SELECT name, email INTO l_pair FROM customers WHERE ROWNUM = 1;
  note(p_text => 'to ' || l_pair.mail);
END;
-- audit_log.detail <- transformation customers.email

-- case: a trigger that tells its events apart [oracle]
CREATE OR REPLACE TRIGGER trg_salary
  AFTER UPDATE OF salary OR DELETE ON employees
  REFERENCING OLD AS was NEW AS now
  FOR EACH ROW
BEGIN
  IF DELETING THEN
    INSERT INTO audit_log (what, detail) VALUES (USER, :was.id);
  ELSE
    INSERT INTO audit_log (what, detail) VALUES (USER, TO_CHAR(:now.salary - :was.salary));
  END IF;
END;
/
-- audit_log.detail <- employees.id, transformation employees.salary

-- case: a report procedure [oracle]
CREATE OR REPLACE PACKAGE BODY reports IS
  g_status CONSTANT VARCHAR2(10) := 'paid';
  FUNCTION rate RETURN NUMBER DETERMINISTIC IS BEGIN RETURN 1.2; END rate;
  PROCEDURE paid_orders(p_rows OUT SYS_REFCURSOR) IS
  BEGIN
    OPEN p_rows FOR SELECT o.id, o.amount * rate AS gross FROM orders o WHERE o.status = g_status;
  END paid_orders;
BEGIN
  NULL;
END reports;
/
-- result.id <- orders.id
-- result.gross <- transformation orders.amount
-- result (rows) <- filter orders.status

-- case: a slowly changing dimension in one statement [postgres]
WITH changed AS MATERIALIZED (
  SELECT c.* FROM customers c JOIN dim_customer d ON d.customer_id = c.id AND d.is_current
  WHERE (c.name, c.email) IS DISTINCT FROM (d.name, d.email)
), closed AS (
  UPDATE dim_customer d SET valid_to = c.updated_at, is_current = false
  FROM changed c WHERE d.customer_id = c.id RETURNING c.id, c.name
)
INSERT INTO dim_customer (customer_id, name, valid_from) SELECT id, name, now() FROM closed;
-- dim_customer.valid_to <- customers.updated_at
-- dim_customer.customer_id <- customers.id
-- dim_customer.name <- customers.name
-- dim_customer (rows) <- join dim_customer.customer_id customers.id dim_customer.is_current
-- dim_customer (rows) <- filter customers.name customers.email dim_customer.name dim_customer.email
-- dim_customer (rows) <- filter dim_customer.customer_id customers.id

-- case: a function with diagnostics [postgres]
CREATE OR REPLACE FUNCTION etl.refresh_day(_day date DEFAULT current_date - 1)
 RETURNS integer
 LANGUAGE plpgsql
 SECURITY DEFINER
 SET search_path TO 'public'
AS $function$
#variable_conflict use_column
DECLARE
    _n integer := 0;
BEGIN
    DELETE FROM daily_sales WHERE sold_on = _day;
    INSERT INTO daily_sales
    SELECT _day, coalesce(sum(amount) FILTER (WHERE status = 'paid'), 0), count(*)
    FROM orders WHERE ordered_at::date = _day;
    GET DIAGNOSTICS _n = ROW_COUNT;
    IF NOT FOUND THEN RAISE EXCEPTION 'nothing for %', _day USING HINT = 'check'; END IF;
    RETURN _n;
END;
$function$;
ALTER FUNCTION etl.refresh_day(date) OWNER TO etl;
-- daily_sales.revenue <- aggregation orders.amount, conditional orders.status
-- daily_sales (rows) <- filter daily_sales.sold_on orders.ordered_at

-- case: a counting upsert [postgres]
INSERT INTO stock AS s (sku, on_hand)
SELECT sku, -sum(qty) FROM items GROUP BY 1
ON CONFLICT (sku) DO UPDATE SET on_hand = s.on_hand + EXCLUDED.on_hand
RETURNING sku, (xmax = 0) AS inserted;
-- stock.sku <- items.sku
-- stock.on_hand <- aggregation items.qty, transformation stock.on_hand
-- stock (rows) <- group_by items.sku, join stock.sku items.sku
-- result.sku <- stock.sku
-- result (rows) <- group_by items.sku, join stock.sku items.sku

-- case: a function that returns rows one by one [postgres]
CREATE FUNCTION big_orders(numeric) RETURNS TABLE (order_id int, total numeric) AS $$
DECLARE r record;
BEGIN
  FOR r IN SELECT id, amount FROM orders WHERE amount > $1 LOOP
    order_id := r.id; total := r.amount * 1.2;
    RETURN NEXT;
  END LOOP;
END $$ LANGUAGE 'plpgsql' STABLE;
-- big_orders.order_id <- orders.id
-- big_orders.total <- transformation orders.amount
-- big_orders (rows) <- filter orders.amount

-- case: a migration [postgres]
BEGIN;
ALTER TABLE ONLY customers ADD COLUMN IF NOT EXISTS domain text, ALTER COLUMN email SET NOT NULL;
UPDATE customers SET domain = split_part(email, '@', 2);
CREATE TABLE customers_new (LIKE customers INCLUDING ALL);
ALTER TABLE customers_new DROP COLUMN email CASCADE, DROP COLUMN updated_at;
INSERT INTO customers_new SELECT id, name, country, domain FROM customers;
COMMIT;
-- customers.domain <- transformation customers.email
-- customers_new.id <- customers.id
-- customers_new.name <- customers.name
-- customers_new.country <- customers.country
-- customers_new.domain <- customers.domain

-- case: a staged merge [redshift]
CREATE TEMP TABLE stage (LIKE stock);
COPY stage FROM 's3://bucket/stock' IAM_ROLE 'arn:role' FORMAT AS PARQUET;
BEGIN TRANSACTION;
LOCK stock;
MERGE INTO stock USING stage ON stock.sku = stage.sku REMOVE DUPLICATES;
END TRANSACTION;
DROP TABLE stage;
-- stock.sku <- stage.sku
-- stock.on_hand <- stage.on_hand
-- stock.reorder_at <- stage.reorder_at
-- stock (rows) <- join stock.sku stage.sku

-- case: a procedure with SELECT INTO first [redshift]
CREATE OR REPLACE PROCEDURE mark(job_name IN varchar(64)) NONATOMIC AS $$
DECLARE latest timestamp;
BEGIN
  SELECT INTO latest max(ordered_at) FROM orders;
  UPDATE watermarks SET loaded_until = latest WHERE job = job_name;
END;
$$ LANGUAGE plpgsql;
-- watermarks.loaded_until <- aggregation orders.ordered_at
-- watermarks (rows) <- filter watermarks.job

-- case: a deduplicating merge from JSON [snowflake]
MERGE INTO customers AS tgt
USING (
  SELECT payload:id::int AS id, payload:from.email::string AS email, created_at
  FROM events QUALIFY ROW_NUMBER() OVER (PARTITION BY payload:id ORDER BY created_at DESC) = 1
) AS src ON tgt.id = src.id
WHEN MATCHED AND src.created_at > tgt.updated_at THEN UPDATE SET tgt.email = src.email, tgt.updated_at = src.created_at
WHEN NOT MATCHED THEN INSERT (id, email) VALUES (src.id, LOWER(src.email));
-- customers.id <- transformation events.payload
-- customers.email <- transformation events.payload
-- customers.updated_at <- events.created_at
-- customers (rows) <- join customers.id events.payload, filter events.payload events.created_at customers.updated_at

-- case: a procedure with handlers [snowflake]
CREATE OR REPLACE PROCEDURE util.roll_up(since DATE)
COPY GRANTS
RETURNS VARCHAR NOT NULL
LANGUAGE SQL
COMMENT = 'rolls up'
EXECUTE AS OWNER
AS
DECLARE
  too_few EXCEPTION (-20001, 'too few');
  n INTEGER DEFAULT 0;
BEGIN
  BEGIN TRANSACTION;
  CREATE OR REPLACE TEMPORARY TABLE tmp_days AS
    SELECT TO_DATE(ordered_at) AS d, SUM(amount) AS r FROM orders WHERE ordered_at >= :since GROUP BY ALL;
  n := (SELECT COUNT(*) FROM tmp_days);
  IF (n < 1) THEN RAISE too_few; END IF;
  INSERT INTO daily_sales SELECT d, r, :n FROM tmp_days;
  COMMIT;
  RETURN 'loaded ' || n;
EXCEPTION
  WHEN STATEMENT_ERROR THEN ROLLBACK; RETURN OBJECT_CONSTRUCT('code', SQLCODE, 'message', SQLERRM);
  WHEN OTHER THEN RAISE;
END;
-- tmp_days.d <- transformation orders.ordered_at
-- tmp_days.r <- aggregation orders.amount
-- tmp_days (rows) <- filter orders.ordered_at, group_by orders.ordered_at
-- daily_sales.sold_on <- tmp_days.d
-- daily_sales.revenue <- tmp_days.r

-- case: a blue-green rebuild [snowflake]
CREATE OR REPLACE TRANSIENT TABLE watermarks_next LIKE watermarks COPY GRANTS;
INSERT INTO watermarks_next SELECT 'orders', MAX(ordered_at) FROM orders;
ALTER TABLE IF EXISTS watermarks SWAP WITH watermarks_next;
DROP TABLE IF EXISTS watermarks_next;
-- watermarks_next.loaded_until <- aggregation orders.ordered_at, watermarks.loaded_until
-- watermarks_next.job <- watermarks.job
-- watermarks.job <- watermarks_next.job
-- watermarks.loaded_until <- watermarks_next.loaded_until

-- case: a task over a stream [snowflake]
CREATE OR REPLACE TASK load_tags
  WAREHOUSE = etl_wh
  AFTER load_events
  WHEN SYSTEM$STREAM_HAS_DATA('events_stream')
AS
INSERT INTO audit_log (what, logged_at)
SELECT f.value::string, e.created_at FROM events e, LATERAL FLATTEN(input => e.tags) f;
ALTER TASK load_tags RESUME;
-- audit_log.what <- transformation events.tags
-- audit_log.logged_at <- events.created_at

-- case: a cursor with a bound value [snowflake]
DECLARE
  c1 CURSOR FOR SELECT email FROM customers WHERE id = ?;
  who INT; mail VARCHAR;
BEGIN
  SELECT MAX(customer_id) INTO who FROM orders;
  OPEN c1 USING (:who);
  FETCH c1 INTO mail;
  CLOSE c1;
  INSERT INTO audit_log (detail) VALUES (:mail);
END;
-- audit_log.detail <- customers.email
-- audit_log (rows) <- filter customers.id orders.customer_id

-- case: dbt's insert-overwrite script [bigquery]
declare dbt_partitions_for_replacement array<date>;
create or replace table `acme-prod`.`mart`.`sales__dbt_tmp`
  partition by sold_on OPTIONS(expiration_timestamp=TIMESTAMP_ADD(CURRENT_TIMESTAMP(), INTERVAL 12 hour))
  as (select date(ordered_at) as sold_on, amount from orders);
set (dbt_partitions_for_replacement) = (
  select as struct array_agg(distinct sold_on IGNORE NULLS) from `acme-prod`.`mart`.`sales__dbt_tmp`);
merge into `acme-prod`.`mart`.`sales` as DBT_INTERNAL_DEST
using (select * from `acme-prod`.`mart`.`sales__dbt_tmp`) as DBT_INTERNAL_SOURCE on FALSE
when not matched by source and DBT_INTERNAL_DEST.sold_on in unnest(dbt_partitions_for_replacement) then delete
when not matched then insert (`sold_on`, `amount`) values (`sold_on`, `amount`);
drop table if exists `acme-prod`.`mart`.`sales__dbt_tmp`
-- acme-prod.mart.sales__dbt_tmp.sold_on <- transformation orders.ordered_at
-- acme-prod.mart.sales__dbt_tmp.amount <- orders.amount
-- acme-prod.mart.sales.sold_on <- acme-prod.mart.sales__dbt_tmp.sold_on
-- acme-prod.mart.sales.amount <- acme-prod.mart.sales__dbt_tmp.amount
-- acme-prod.mart.sales (rows) <- filter acme-prod.mart.sales.sold_on acme-prod.mart.sales__dbt_tmp.sold_on

-- case: a backfill loop [bigquery]
CREATE OR REPLACE PROCEDURE mart.backfill(first_day DATE, INOUT days INT64)
BEGIN
  DECLARE day DATE DEFAULT first_day;
  backfill: LOOP
    IF day > CURRENT_DATE() THEN LEAVE backfill; END IF;
    BEGIN TRANSACTION;
    INSERT daily_sales (sold_on, revenue)
    SELECT day, SUM(amount) FROM orders WHERE DATE(ordered_at) = day;
    COMMIT TRANSACTION;
    SET day = DATE_ADD(day, INTERVAL 1 DAY);
  END LOOP backfill;
  ASSERT (SELECT COUNT(*) FROM daily_sales) > 0 AS 'empty';
END;
-- daily_sales.revenue <- aggregation orders.amount
-- daily_sales (rows) <- filter orders.ordered_at

-- case: a struct variable [bigquery]
DECLARE bounds STRUCT<lo NUMERIC, hi NUMERIC>;
SET bounds = (SELECT AS STRUCT MIN(salary), MAX(bonus) FROM employees);
UPDATE orders SET amount = LEAST(amount, bounds.hi) WHERE TRUE;
-- orders.amount <- transformation orders.amount, aggregation employees.bonus

-- case: a stock trigger [mysql]
DROP TRIGGER IF EXISTS after_item;
DELIMITER //
CREATE TRIGGER after_item AFTER INSERT ON items FOR EACH ROW
BEGIN
  IF NEW.qty > 0 THEN
    UPDATE stock SET on_hand = on_hand - NEW.qty WHERE sku = NEW.sku;
  END IF;
END //
DELIMITER ;
-- stock.on_hand <- transformation stock.on_hand items.qty
-- stock (rows) <- filter stock.sku items.sku

-- case: a procedure with a handler block [mysql]
DELIMITER ;;
CREATE PROCEDURE `totals`(IN p_id INT, OUT p_total DECIMAL(10,2))
    READS SQL DATA COMMENT 'totals'
main: BEGIN
  DECLARE EXIT HANDLER FOR SQLEXCEPTION, SQLSTATE '23000' BEGIN ROLLBACK; RESIGNAL; END;
  START TRANSACTION;
  CREATE TEMPORARY TABLE IF NOT EXISTS tmp_lines (KEY (order_id)) ENGINE=MEMORY
    SELECT order_id, qty * price AS line_total FROM items;
  SELECT IFNULL(SUM(line_total), 0) FROM tmp_lines WHERE order_id = p_id INTO p_total;
  COMMIT;
END main ;;
DELIMITER ;
CALL totals(7, @total);
UPDATE orders SET amount = @total WHERE id = 7;
-- tmp_lines.order_id <- items.order_id
-- tmp_lines.line_total <- transformation items.qty items.price
-- orders.amount <- aggregation tmp_lines.line_total
-- orders (rows) <- filter orders.id tmp_lines.order_id

-- case: an update from a grouped join [mysql]
UPDATE orders AS o
  INNER JOIN (SELECT order_id, SUM(qty * price) total FROM items GROUP BY order_id) s ON s.order_id = o.id
  LEFT JOIN customers c ON c.id = o.customer_id
SET amount = s.total, o.status = IF(c.country IS NULL, 'orphan', o.status);
-- orders.amount <- aggregation items.qty items.price
-- orders.status <- conditional customers.country, transformation orders.status
-- orders (rows) <- join items.order_id orders.id customers.id orders.customer_id, group_by items.order_id

-- case: a partitioned load [hive]
SET hive.exec.dynamic.partition.mode=nonstrict;
ADD JAR /opt/udfs.jar;
CREATE TEMPORARY FUNCTION clean AS 'com.acme.Clean';
CREATE TABLE IF NOT EXISTS dw.tagged (event_id BIGINT COMMENT 'id', tag STRING)
COMMENT 'tags' PARTITIONED BY (ds STRING) CLUSTERED BY (event_id) INTO 8 BUCKETS
STORED AS ORC TBLPROPERTIES ('orc.compress'='SNAPPY');
FROM events e
INSERT OVERWRITE TABLE dw.tagged PARTITION (ds='${hiveconf:day}') IF NOT EXISTS
SELECT e.id, clean(tg) LATERAL VIEW explode(e.tags) x AS tg WHERE e.created_at > '2020';
ALTER TABLE dw.tagged DROP IF EXISTS PARTITION (ds < '2019');
-- dw.tagged.event_id <- events.id
-- dw.tagged.tag <- transformation events.tags
-- dw.tagged (rows) <- filter events.created_at

-- case: a notebook [databricks]
USE CATALOG main;
USE SCHEMA silver;
CREATE OR REPLACE TABLE people (id BIGINT GENERATED ALWAYS AS IDENTITY, name STRING, mail STRING) USING DELTA CLUSTER BY (name);
CREATE OR REPLACE TEMP VIEW incoming AS SELECT full_name AS name, sha2(address, 256) AS mail FROM bronze.people;
MERGE INTO people p USING incoming i ON p.name <=> i.name
WHEN MATCHED THEN UPDATE SET mail = i.mail
WHEN NOT MATCHED THEN INSERT (name, mail) VALUES (name, mail);
VACUUM people RETAIN 168 HOURS;
-- main.silver.incoming.name <- main.bronze.people.full_name
-- main.silver.incoming.mail <- transformation main.bronze.people.address
-- main.silver.people.name <- main.silver.incoming.name
-- main.silver.people.mail <- main.silver.incoming.mail
-- main.silver.people (rows) <- join main.silver.people.name main.silver.incoming.name

-- case: an overwrite with hints [spark]
CREATE TABLE sales_by_day (sold_on DATE, status STRING, revenue DOUBLE) USING parquet PARTITIONED BY (sold_on);
INSERT OVERWRITE sales_by_day PARTITION (sold_on)
SELECT /*+ REPARTITION(4) */ status, amount, to_date(ordered_at) FROM orders DISTRIBUTE BY status;
-- sales_by_day.status <- orders.status
-- sales_by_day.revenue <- orders.amount
-- sales_by_day.sold_on <- transformation orders.ordered_at
-- sales_by_day (rows) <- sort orders.status

-- case: a BTEQ load [teradata]
.LOGON tdprod/etl,secret;
SET QUERY_BAND = 'job=dim;' UPDATE FOR SESSION;
CREATE SET VOLATILE TABLE vt_new, NO FALLBACK, NO JOURNAL, CHECKSUM = DEFAULT
( cust_id INTEGER NOT NULL, cust_name VARCHAR(80) CHARACTER SET LATIN NOT CASESPECIFIC COMPRESS ('x') )
PRIMARY INDEX (cust_id) ON COMMIT PRESERVE ROWS;
INSERT INTO vt_new SEL id, TRIM(name) FROM customers
QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY updated_at DESC) = 1;
.IF ACTIVITYCOUNT = 0 THEN .GOTO DONE
UPDATE d FROM dim_customer d, (SEL * FROM vt_new) n SET name = n.cust_name WHERE d.customer_id = n.cust_id;
.LABEL DONE
.QUIT 0
-- vt_new.cust_id <- customers.id
-- vt_new.cust_name <- transformation customers.name
-- vt_new (rows) <- filter customers.id customers.updated_at
-- dim_customer.name <- vt_new.cust_name
-- dim_customer (rows) <- filter dim_customer.customer_id vt_new.cust_id

-- case: a procedure with a cursor loop [teradata]
REPLACE PROCEDURE etl.notify (OUT done INTEGER)
SQL SECURITY INVOKER
main: BEGIN
  DECLARE CONTINUE HANDLER FOR SQLEXCEPTION SET done = -1;
  FOR r AS c CURSOR FOR SELECT email AS mail FROM customers WHERE country = 'FR'
  DO
    INSERT INTO audit_log (detail) VALUES (:r.mail);
  END FOR;
  SET done = ACTIVITY_COUNT;
END main;
-- audit_log.detail <- customers.email
-- audit_log (rows) <- filter customers.country

-- case: a rollup table and its view [clickhouse]
CREATE TABLE IF NOT EXISTS stats.by_day ON CLUSTER '{cluster}'
( day Date CODEC(Delta, ZSTD), revenue AggregateFunction(sum, Decimal(18, 2)), month Date MATERIALIZED toStartOfMonth(day),
  INDEX by_month month TYPE minmax GRANULARITY 4 )
ENGINE = AggregatingMergeTree() PARTITION BY toYYYYMM(day) ORDER BY (day) TTL day + INTERVAL 2 YEAR SETTINGS index_granularity = 8192;
INSERT INTO stats.by_day SELECT toDate(ordered_at) AS day, sumState(amount) FROM orders GROUP BY day SETTINGS max_threads = 2;
OPTIMIZE TABLE stats.by_day FINAL;
-- stats.by_day.month <- transformation stats.by_day.day
-- stats.by_day.day <- transformation orders.ordered_at
-- stats.by_day.revenue <- aggregation orders.amount
-- stats.by_day (rows) <- group_by orders.ordered_at

-- case: a lake table [trino]
SET SESSION query_max_run_time = '1h';
CREATE TABLE IF NOT EXISTS lake.mart.contacts (id, mail) COMMENT 'contacts' WITH (partitioning = ARRAY['id'])
AS SELECT id, lower(email) FROM customers;
DELETE FROM lake.mart.contacts c WHERE NOT EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.id);
ALTER TABLE lake.mart.contacts EXECUTE optimize;
-- lake.mart.contacts.id <- customers.id
-- lake.mart.contacts.mail <- transformation customers.email
-- lake.mart.contacts (rows) <- filter orders.customer_id lake.mart.contacts.id

-- case: a local pipeline [duckdb]
INSTALL httpfs; LOAD httpfs;
ATTACH 'other.db' AS other (READ_ONLY);
CREATE OR REPLACE TEMP TABLE latest AS FROM customers SELECT DISTINCT ON (id) * EXCLUDE (country, updated_at);
ALTER TABLE latest RENAME id TO customer_id;
INSERT OR IGNORE INTO dim_customer BY NAME FROM latest;
CHECKPOINT;
-- latest.id <- customers.id
-- latest.name <- customers.name
-- latest.email <- customers.email
-- latest (rows) <- group_by customers.id
-- latest.customer_id <- latest.id
-- dim_customer.customer_id <- latest.customer_id
-- dim_customer.name <- latest.name
-- dim_customer.email <- latest.email

-- case: plain SQL [generic]
CREATE TABLE top_buyers (customer_id INTEGER REFERENCES customers (id) ON DELETE CASCADE, spent DECIMAL(12, 2) CHECK (spent >= 0));
INSERT INTO top_buyers
  (SELECT customer_id, SUM(amount) FROM orders GROUP BY customer_id HAVING SUM(amount) > 100)
  UNION ALL
  (SELECT id, 0 FROM customers WHERE country = 'FR');
UPDATE top_buyers SET spent = spent - COALESCE((SELECT MAX(bonus) FROM employees e WHERE e.id = top_buyers.customer_id), 0);
-- top_buyers.customer_id <- orders.customer_id customers.id
-- top_buyers.spent <- aggregation orders.amount employees.bonus, transformation top_buyers.spent
-- top_buyers (rows) <- group_by orders.customer_id, filter orders.amount customers.country employees.id top_buyers.customer_id

-- case: a CTE named like an option [postgres, snowflake, teradata]
CREATE TABLE w AS WITH data AS (SELECT id, amount AS settings FROM orders) SELECT * FROM data;
UPDATE w SET settings = id WHERE settings IS NULL;
-- w.id <- orders.id
-- w.settings <- orders.amount w.id
-- w (rows) <- filter w.settings

-- case: a running total in a table variable [tsql]
CREATE FUNCTION dbo.fnTotals (@Customer INT)
RETURNS @Out TABLE (OrderId INT NOT NULL, Running MONEY)
WITH SCHEMABINDING
AS
BEGIN
    DECLARE @Id INT, @Amount MONEY, @Sum MONEY = 0;
    DECLARE cur CURSOR STATIC FOR SELECT id, amount FROM orders WHERE customer_id = @Customer ORDER BY ordered_at FOR READ ONLY;
    OPEN cur;
    WHILE 1 = 1 BEGIN
        FETCH cur INTO @Id, @Amount;
        IF @@FETCH_STATUS <> 0 BREAK;
        SELECT @Sum += @Amount;
        INSERT @Out SELECT @Id, @Sum;
    END;
    RETURN;
END;
-- @out.orderid <- orders.id
-- @out.running <- transformation orders.amount
-- @out (rows) <- filter orders.customer_id, sort orders.ordered_at
-- dbo.fntotals.orderid <- @out.orderid
-- dbo.fntotals.running <- @out.running

-- case: a merge that maps new keys [tsql]
DECLARE @Map AS TABLE (Verb NVARCHAR(10), NewKey INT, OldKey INT);
MERGE TOP (1000) INTO dim_customer WITH (SERIALIZABLE) d
USING customers c ON 1 = 0
WHEN NOT MATCHED THEN INSERT ([name]) VALUES (c.[name])
OUTPUT $action, INSERTED.sk, c.id INTO @Map;
UPDATE orders SET customer_id = m.NewKey FROM @Map m WHERE m.OldKey = orders.customer_id
-- dim_customer.name <- customers.name
-- @map.newkey <- dim_customer.sk
-- @map.oldkey <- customers.id
-- orders.customer_id <- @map.newkey
-- orders (rows) <- filter @map.oldkey orders.customer_id

-- case: a deployment script [tsql]
USE [Sales]
GO
IF EXISTS (SELECT * FROM sys.objects WHERE object_id = OBJECT_ID(N'[dbo].[vTop]') AND type IN (N'V'))
DROP VIEW [dbo].[vTop]
GO
IF COL_LENGTH('dbo.People', 'Nick') IS NULL
BEGIN
    ALTER TABLE dbo.People ADD Nick VARCHAR(20) NULL CONSTRAINT DF_Nick DEFAULT ('')
    PRINT 'added'
END
GO
CREATE VIEW [dbo].[vTop] (Who, Nick) AS SELECT TOP 100 PERCENT p.FullName, p.Nick FROM dbo.People p
GO
GRANT SELECT ON [dbo].[vTop] TO [Reporting] AS [dbo]
EXEC sys.sp_addextendedproperty @name=N'MS_Description', @value=N'Top'
GO
-- sales.dbo.vtop.who <- sales.dbo.people.fullname
-- sales.dbo.vtop.nick <- sales.dbo.people.nick

-- case: a list built with FOR XML [tsql]
DECLARE @List NVARCHAR(MAX), @Today DATE = CAST(GETDATE() AS DATE)
SET @List = STUFF((SELECT ',' + email FROM customers WHERE country = 'FR' FOR XML PATH(''), TYPE).value('.', 'NVARCHAR(MAX)'), 1, 1, '')
IF LEN(@List) > 0 AND @Today IS NOT NULL
  INSERT INTO audit_log (what, detail) VALUES ('mail', @List)
ELSE
  SELECT 0 AS sent
-- audit_log.detail <- transformation customers.email
-- audit_log (rows) <- filter customers.country

-- case: RETURNING feeds a child table [oracle]
CREATE OR REPLACE PROCEDURE copy_order (p_id orders.id%TYPE, p_new OUT NOCOPY NUMBER)
IS
  r_old orders%ROWTYPE;
BEGIN
  SAVEPOINT before_copy;
  SELECT * INTO r_old FROM orders WHERE id = p_id FOR UPDATE NOWAIT;
  INSERT INTO orders (customer_id, status) VALUES (r_old.customer_id, 'new') RETURNING id INTO p_new;
  INSERT INTO items (order_id, sku) SELECT p_new, i.sku FROM items i WHERE i.order_id = copy_order.p_id;
EXCEPTION WHEN OTHERS THEN ROLLBACK TO before_copy; RAISE_APPLICATION_ERROR(-20001, SQLERRM);
END;
/
-- orders.customer_id <- orders.customer_id
-- orders (rows) <- filter orders.id
-- items.order_id <- orders.id
-- items.sku <- items.sku
-- items (rows) <- filter items.order_id orders.id

-- case: a CASE statement over an array [oracle]
DECLARE
  TYPE t_ids IS TABLE OF employees.id%TYPE;
  TYPE t_pay IS VARRAY(100) OF NUMBER;
  ids t_ids := t_ids();
  pay t_pay;
  i PLS_INTEGER;
  rate NUMBER;
BEGIN
  SELECT id, salary BULK COLLECT INTO ids, pay FROM employees;
  i := ids.FIRST;
  WHILE i IS NOT NULL LOOP
    CASE TRUNC(pay(i) / 1000) WHEN 0 THEN rate := 0.2; WHEN 1 THEN rate := 0.1; ELSE rate := 0; END CASE;
    UPDATE employees SET bonus = pay(i) * rate WHERE id = ids(i);
    i := ids.NEXT(i);
  END LOOP;
END;
-- employees.bonus <- transformation employees.salary
-- employees (rows) <- filter employees.id

-- case: unpivoting with INSERT ALL [oracle]
INSERT ALL
  INTO audit_log (what, detail) VALUES ('salary', pay)
  INTO audit_log (what, detail) VALUES ('bonus', CASE WHEN extra > 0 THEN extra END)
WITH e AS (SELECT salary pay, bonus extra FROM employees) SELECT * FROM e;
COMMIT WORK;
-- audit_log.detail <- employees.salary, transformation employees.bonus, conditional employees.bonus

-- case: an audit trigger [postgres]
CREATE OR REPLACE FUNCTION public.log_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF (TG_OP = 'DELETE') THEN
    INSERT INTO audit_log SELECT TG_OP, OLD.email, now();
    RETURN OLD;
  ELSIF NEW.email IS DISTINCT FROM OLD.email THEN
    NEW.email = lower(NEW.email);
    INSERT INTO audit_log (what, detail) VALUES (TG_TABLE_NAME, NEW.name);
  END IF;
  RETURN NEW;
END; $$;
DROP TRIGGER IF EXISTS log_change ON customers;
CREATE TRIGGER log_change BEFORE UPDATE OR DELETE ON customers FOR EACH ROW EXECUTE PROCEDURE public.log_change();
-- audit_log.detail <- customers.email customers.name
-- customers.email <- transformation customers.email

-- case: a queue is claimed [postgres]
WITH next AS (SELECT id FROM events ORDER BY created_at LIMIT 10 FOR UPDATE SKIP LOCKED)
UPDATE events e SET payload = jsonb_set(e.payload, '{seen}', 'true') FROM next WHERE next.id = e.id RETURNING e.id;
-- events.payload <- transformation events.payload
-- events (rows) <- sort events.created_at, filter events.id
-- result.id <- events.id
-- result (rows) <- sort events.created_at, filter events.id

-- case: a block with a temporary table [postgres]
DO LANGUAGE plpgsql $do$
DECLARE
  cutoff CONSTANT date NOT NULL := (SELECT loaded_until FROM watermarks);
  ids int[];
BEGIN
  CREATE TEMP TABLE fresh ON COMMIT DROP AS SELECT id, amount FROM orders WHERE ordered_at > cutoff;
  ids := ARRAY(SELECT id FROM fresh);
  IF EXISTS (SELECT FROM fresh) THEN
    DELETE FROM items WHERE order_id = ANY (ids);
  END IF;
  PERFORM pg_notify('etl', 'done');
END
$do$;
-- fresh.id <- orders.id
-- fresh.amount <- orders.amount
-- fresh (rows) <- filter orders.ordered_at watermarks.loaded_until
-- items (rows) <- filter items.order_id fresh.id

-- case: an update from VALUES and a lateral flatten [snowflake]
ALTER SESSION SET TIMEZONE = 'UTC';
SET (lo, hi) = (SELECT MIN(salary), MAX(salary) FROM employees);
UPDATE employees e SET bonus = (e.salary - $lo) * v.rate FROM (VALUES (1, 0.1), (2, 0.2)) v (dept, rate) WHERE e.dept_id = v.dept;
-- employees.bonus <- aggregation employees.salary
-- employees (rows) <- filter employees.dept_id

-- case: a loop over a result set [snowflake]
CREATE OR REPLACE PROCEDURE notify() RETURNS NUMBER(38, 0) LANGUAGE SQL AS '
DECLARE
  rs RESULTSET DEFAULT (SELECT email FROM customers WHERE country = ''FR'');
  c CURSOR FOR rs;
  mail STRING;
BEGIN
  FOR rec IN c DO
    mail := rec.email;
    INSERT INTO audit_log (detail) SELECT :mail;
  END FOR;
  RETURN SQLROWCOUNT;
END';
CALL notify();
-- audit_log.detail <- customers.email
-- audit_log (rows) <- filter customers.country

-- case: a merge of everything by name [snowflake]
MERGE INTO twin USING t ON twin.id = t.id
WHEN MATCHED THEN UPDATE ALL BY NAME WHEN NOT MATCHED THEN INSERT ALL BY NAME;
-- twin.id <- t.id
-- twin.a <- t.a
-- twin.b <- t.b
-- twin (rows) <- join twin.id t.id

-- case: a nested update and a typed table [bigquery]
CREATE OR REPLACE TABLE mart.baskets (order_id INT64 NOT NULL OPTIONS (description = 'key'), lines ARRAY<STRUCT<sku STRING, qty INT64>>)
CLUSTER BY order_id AS SELECT order_id, ARRAY_AGG(STRUCT(sku, qty)) FROM items GROUP BY 1;
IF EXISTS (SELECT 1 FROM mart.baskets) THEN
  UPDATE mart.baskets b SET lines = ARRAY(SELECT AS STRUCT * FROM UNNEST(b.lines) l WHERE l.qty > 0) WHERE TRUE;
ELSEIF FALSE THEN RAISE USING MESSAGE = 'empty';
END IF;
-- mart.baskets.order_id <- items.order_id
-- mart.baskets.lines <- aggregation items.sku items.qty, transformation mart.baskets.lines
-- mart.baskets (rows) <- group_by items.order_id, filter mart.baskets.lines

-- case: a WHILE loop with user variables [mysql]
DELIMITER $$
CREATE PROCEDURE fill_days(IN first_day DATE)
BEGIN
  DECLARE d DATE DEFAULT first_day;
  DECLARE total DECIMAL(10, 2);
  days: WHILE d < CURDATE() DO
    SET total := (SELECT SUM(amount) FROM orders WHERE DATE(ordered_at) = d), d = d + INTERVAL 1 DAY;
    INSERT INTO daily_sales (sold_on, revenue) VALUES (d, total)
      ON DUPLICATE KEY UPDATE revenue = VALUES(`revenue`), order_count = order_count + 1;
  END WHILE days;
END$$
DELIMITER ;
-- daily_sales.revenue <- aggregation orders.amount
-- daily_sales.order_count <- transformation daily_sales.order_count
-- daily_sales (rows) <- filter orders.ordered_at

-- case: CTEs before a FROM-first insert [hive]
WITH paid AS (SELECT * FROM orders WHERE status = 'paid')
FROM paid
INSERT INTO TABLE watermarks SELECT 'orders', max(ordered_at)
INSERT OVERWRITE LOCAL DIRECTORY '/tmp/out' ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' SELECT id;
-- watermarks.loaded_until <- aggregation orders.ordered_at
-- watermarks (rows) <- filter orders.status
-- result.id <- orders.id
-- result (rows) <- filter orders.status

-- case: a compound statement [databricks]
BEGIN
  DECLARE latest TIMESTAMP;
  SET latest = (SELECT max(ordered_at) FROM orders);
  FOR row AS SELECT job FROM watermarks DO
    INSERT INTO audit_log (what, logged_at) VALUES (row.job, latest);
  END FOR;
END
-- audit_log.what <- watermarks.job
-- audit_log.logged_at <- aggregation orders.ordered_at

-- case: a deep copy [redshift]
CREATE TABLE stock_copy (sku VARCHAR(20) ENCODE zstd DISTKEY, on_hand INT ENCODE az64, reorder_at INT) COMPOUND SORTKEY (sku);
INSERT INTO stock_copy (SELECT * FROM stock);
DROP TABLE stock;
ALTER TABLE stock_copy RENAME TO stock;
-- stock_copy.sku <- stock.sku
-- stock_copy.on_hand <- stock.on_hand
-- stock_copy.reorder_at <- stock.reorder_at
-- stock.sku <- stock_copy.sku
-- stock.on_hand <- stock_copy.on_hand
-- stock.reorder_at <- stock_copy.reorder_at

-- case: a multi-statement request [teradata]
DELETE FROM daily_sales ALL
;INSERT INTO daily_sales (sold_on, revenue)
SELECT CAST(ordered_at AS DATE FORMAT 'YYYY-MM-DD'), SUM(ZEROIFNULL(amount)) FROM orders GROUP BY 1
;COLLECT STATS COLUMN (sold_on) ON daily_sales;
-- daily_sales.sold_on <- transformation orders.ordered_at
-- daily_sales.revenue <- aggregation orders.amount
-- daily_sales (rows) <- group_by orders.ordered_at

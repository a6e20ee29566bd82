-- case: no semicolons [tsql]
create or alter procedure dbo.load @from int = 0, @note as varchar(10) output with execute as owner as
begin
  set nocount on
  if object_id('tempdb..#w') is not null drop table #w
  select id, a into #w from t where b > @from
  declare @kept table (c int, d int)
  begin try
    begin tran
    insert @kept select id, case when a > 0 then a else 0 end from #w union all select id, x from u
    update o set m = d from @kept where k = c
    commit
  end try
  begin catch
    if @@trancount > 0 rollback
    print error_message()
    throw
  end catch
end
go
select q from p
-- #w.id <- t.id
-- #w.a <- t.a
-- #w (rows) <- filter t.b
-- @kept.c <- #w.id u.id
-- @kept.d <- transformation #w.a, conditional #w.a, u.x
-- o.m <- @kept.d
-- o (rows) <- filter o.k @kept.c
-- result.q <- p.q

-- case: values flow through variables [tsql]
declare @top int = (select max(a) from t), @x int, @y int
select top 1 @x = x, @y = y + 1 from u where id = 1
set @x += @top
insert p values (@x, @y)
set @y = 0
insert o (k) values (@y)
-- p.q <- transformation u.x, aggregation t.a
-- p.r <- transformation u.y
-- p (rows) <- filter u.id

-- case: branches are kept apart, then joined [tsql]
declare @v int
if exists (select 1 from o where k = 1) begin
  select @v = a from t
end else if 1 = 2 begin
  select @v = x from u
  insert p (q) values (@v)
end
insert p (r) values (@v)
-- p.q <- u.x
-- p.r <- t.a u.x

-- case: a cursor, and a value carried to the next pass [tsql]
declare @a int, @last int
declare c cursor local fast_forward for select a from t where b = 1
open c
fetch next from c into @a
while @@fetch_status = 0
begin
  insert into p (q, r) values (@a, @last)
  set @last = @a
  fetch next from c into @a
end
close c deallocate c
-- p.q <- t.a
-- p.r <- t.a
-- p (rows) <- filter t.b

-- case: dynamic SQL, and what it fills [tsql]
declare @n int
exec sp_executesql N'select @n = 1', N'@n int output', @n = @n output
insert p (q) values (@n)
exec ('select 1')
insert o exec other
-- gap in result: dynamic SQL at line 2
-- gap in p: dynamic SQL at line 2
-- gap in result: dynamic SQL at line 4
-- gap in o: EXEC at line 5

-- case: values pass into and out of a procedure [tsql]
create proc keep @v int, @w int out as
insert p (q) values (@v) select @w = max(x) from u
go
declare @a int, @b int
select @a = a from t
exec keep @a, @w = @b output
insert p (r) values (@b)
exec missing
-- p.q <- t.a
-- p.r <- aggregation u.x
-- gap in result: "missing"

-- case: a trigger [tsql]
create trigger audit on t after insert, update as
if update(a) insert p (q, r) select i.a, d.a from inserted i join deleted d on d.id = i.id
-- p.q <- t.a
-- p.r <- t.a
-- p (rows) <- join t.id

-- case: functions [tsql]
create function dbo.rows_of (@id int) returns table as return (select a from t where id = @id)
go
create function dbo.top_x () returns int as begin return (select max(x) from u) end
go
insert p (q) select dbo.top_x()
-- dbo.rows_of.a <- t.a
-- dbo.rows_of (rows) <- filter t.id
-- p.q <- aggregation u.x

-- case: PL/SQL [oracle]
set serveroutput on
prompt it's starting
create or replace procedure load(p_from in number) is
  v_top t.a%type := 0;
  cursor c(p_y number) is select id, x from u where y = p_y;
begin
  select max(a) into v_top from t where b > p_from;
  <<rows>>
  for r in c(1) loop
    if r.x > 0 then
      update o set m = r.x + v_top where k = r.id;
    elsif sql%rowcount = 0 then
      null;
    end if;
  end loop rows;
  for i in 1..3 loop insert into p (q) values (i); end loop;
  dbms_output.put_line('done');
exception when others then rollback; raise;
end load;
/
show errors
-- o.m <- transformation u.x, aggregation t.a
-- o (rows) <- filter o.k u.id u.y t.b

-- case: records and collections [oracle]
declare
  type rows_t is table of p%rowtype index by pls_integer;
  l_rows rows_t;
  rec o%rowtype;
begin
  select a, b bulk collect into l_rows from t;
  forall i in 1 .. l_rows.count insert into u (x) values (l_rows(i).r);
  select x into rec.m from u;
  rec.k := 1;
  insert into o values rec;
end;
-- u.x <- t.b
-- o.m <- u.x
-- only with a schema

-- case: a package [oracle]
create package jobs as
  c_limit constant number := 5;
  procedure keep(v number);
end jobs;
/
create package body jobs as
  procedure keep(v number) is begin insert into p (q, r) values (v, c_limit); end;
  procedure run is
    n number;
  begin
    insert into t (a) values (1) returning id into n;
    keep(n);
    execute immediate 'truncate table o';
  end run;
end jobs;
/
-- p.q <- t.id
-- gap in jobs.run: dynamic SQL

-- case: a column hides a variable [oracle]
declare a number := 1; begin insert into p (q) select a from t; end;
-- p.q <- t.a
-- only with a schema

-- case: a row trigger [oracle]
create or replace trigger audit before insert or update of a on t for each row when (new.a > 0)
declare n number;
begin
  :new.b := :new.a * 2;
  insert into p (q) values (:old.id);
end;
-- t.b <- transformation t.a
-- p.q <- t.id

-- case: PL/pgSQL [postgres, redshift]
create or replace procedure load(cutoff int) language plpgsql as $body$
declare
  r record;
  total int default 0;
begin
  for r in select id, a from t where b > cutoff loop
    total = total + r.a;
    update o set m = r.a where k = r.id;
  end loop;
  insert into p (q) values (total);
  raise notice 'done %', total;
exception when others then null;
end $body$;
call load(1)
-- o.m <- t.a
-- o (rows) <- filter o.k t.id t.b
-- p.q <- transformation t.a
-- p (rows) <- filter t.b

-- case: DO [postgres]
do $$ declare v int; w int; begin
  select a, b from t into strict v, w;
  case when v > 0 then insert into p (q) values (v); else insert into p (r) values (w); end case;
  execute format('drop table %I', 'x');
end $$
-- p.q <- t.a
-- p.r <- t.b
-- gap in result: dynamic SQL at line 4

-- case: a trigger function learns its table from the trigger [postgres]
create function audit() returns trigger as $$ begin insert into p (q) values (new.a); return new; end $$ language plpgsql;
create trigger audit after update on t for each row execute function audit()
-- p.q <- t.a

-- case: a table function [postgres]
create function f(lowest int) returns table (c int) as $$ begin return query select a from t where b > lowest; end $$ language plpgsql
-- f.c <- t.a
-- f (rows) <- filter t.b

-- case: a BigQuery script [bigquery]
declare low, high int64 default 0;
set (low, high) = (select as struct min(a), max(a) from t);
begin
  create temp table w as select x, high from u where y > low;
  for r in (select x from _session.w) do
    insert p (q) values (r.x);
  end for;
  while low < 3 do set low = low + 1; end while;
exception when error then
  select @@error.message;
end;
-- w.x <- u.x
-- w.high <- aggregation t.a
-- w (rows) <- filter u.y t.a
-- p.q <- w.x

-- case: Snowflake Scripting [snowflake]
create or replace procedure load(a int) returns table () language sql execute as caller as $$
declare
  top int;
  c cursor for select x from u;
begin
  select max(b) into :top from t;
  insert into p (q, r) select a, :top from t;
  for r in c do
    let v int := r.x;
    insert into o (k) values (:v);
  end for;
  let res resultset := (select m from o);
  return table(res);
end;
$$
-- p.q <- t.a
-- p.r <- aggregation t.b
-- o.k <- u.x
-- result.m <- o.m

-- case: a session variable, a block and a task [snowflake]
set top = (select max(a) from t);
execute immediate $$ begin insert into p (q) values ($top); end; $$;
create task nightly warehouse = w schedule = '60 minute' as insert into p (r) select x from u
-- p.q <- aggregation t.a
-- p.r <- u.x

-- case: another language [snowflake]
create procedure js() returns string language javascript as $$ return "it's" $$;
create function twice(n float) returns float language javascript as 'return 2 * N'
-- gap in js: javascript code

-- case: DELIMITER [mysql]
delimiter $$
create definer = `root`@`%` procedure load_all(in low int) modifies sql data
begin
  declare done, v int default 0;
  declare c cursor for select a from t where b > low;
  declare continue handler for not found set done = 1;
  open c;
  reading: loop
    fetch c into v;
    if done then leave reading; end if;
    insert into p (q) values (v);
  end loop reading;
  repeat set v = v - 1; until v < 0 end repeat;
end$$
delimiter ;
select max(x) into @top from u;
update o set m = @top
-- p.q <- t.a
-- p (rows) <- filter t.b
-- o.m <- aggregation u.x

-- case: a procedure and a macro [teradata]
replace procedure load_all (in low integer)
begin
  declare v integer;
  sel max(a) into :v from t where b > :low;
  ins into p (q) values (:v);
end;
replace macro m (n integer) as (insert into p (r) select x from u where y = :n; delete from o;);
exec m(1);
-- p.q <- aggregation t.a
-- p.r <- u.x
-- p (rows) <- filter t.b u.y

-- case: a block without its END keeps its statements [tsql]
begin insert p (q) select a from t
go
insert p (r) select b from t
-- p.q <- t.a
-- p.r <- t.b
-- gap in result: has no END

-- case: a table type [tsql]
create type dbo.pairs as table (c int, d int)
go
create procedure keep @given dbo.pairs readonly as insert p select * from @given
go
declare @mine dbo.pairs
insert @mine select a, b from t
exec keep @mine
-- @mine.c <- t.a
-- @mine.d <- t.b
-- @given.c <- @mine.c
-- @given.d <- @mine.d
-- p.q <- @given.c
-- p.r <- @given.d

-- case: a function's parameters need no colon [snowflake]
create function f(low int) returns table (c int) as 'select a from t where b > low'
-- f.c <- t.a
-- f (rows) <- filter t.b

-- case: a table macro [duckdb]
create macro f(low) as table select a from t where b > low
-- f.a <- t.a
-- f (rows) <- filter t.b

-- case: a cursor that the client fetches [postgres, redshift]
begin; declare c cursor for select a from t; fetch all from c; end
-- result.a <- t.a

-- case: a quoted body without a dialect [generic]
create function f() returns void as $$ declare v int; begin
  select max(a) into v from t; insert into p (q) values (v);
end $$ language plpgsql
-- p.q <- aggregation t.a

-- case: a function's OUT parameter [postgres]
create function top_x(out best int) as $$ begin select max(x) into best from u; end $$ language plpgsql;
insert into p (q) select top_x()
-- p.q <- aggregation u.x

-- case: a function whose body is a CASE expression [snowflake]
create function sign_of(n int) returns int as $$ case when n > 0 then 1 else 0 end $$;
insert into p (q) select sign_of(a) from t
-- p.q <- transformation t.a

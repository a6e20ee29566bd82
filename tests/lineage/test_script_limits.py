"""Long scripts are traced, and broken or absurd ones are gaps. A failure here may hang."""

import random
import re
import subprocess
import sys
from pathlib import Path

import pytest
from sqlglot.dialects import DIALECT_MODULE_NAMES

from metadata_assets.lineage import trace_sql

SCHEMA = {"t": ["id", "a"], "o": ["k", "m"]}
WRITE = "insert into o (k) select a from t"
LONG = {
    "statements without semicolons": ("tsql", f"{WRITE}\n" * 1000),
    "a chain of ELSE IF": ("tsql", "if 1 = 0 print 1 else " * 1000 + WRITE),
    "nested loops": ("oracle", "begin " + "loop " * 40 + f"{WRITE}; " + "end loop; " * 40 + "end;"),
    "rows of a dump": ("mysql", "insert into o values " + "(1, 'a'), " * 10_000 + f"(1, 'a'); {WRITE}"),
    "a chain of variables": (
        "tsql",
        "select @v0 = a from t "
        + "".join(f"set @v{n + 1} = @v{n} " for n in range(500))
        + "insert o (k) values (@v500)",
    ),
}
ABSURD = {
    "blocks": ("tsql", "begin " * 5000, "nested too deeply"),
    "branches": ("oracle", "begin " + "if a then " * 5000, "nested too deeply"),
    "changes inside changes": (
        "postgres",
        "with c as (" * 2000 + "delete from t" + ") delete from t" * 2000,
        "nested",
    ),
    "endless recursion": (
        "tsql",
        "create proc p @v int as select @v = a from t exec p @v",
        "are not followed",
    ),
}


@pytest.mark.parametrize("title", LONG)
def test_a_long_script_is_traced(title):
    dialect, sql = LONG[title]

    lineage = trace_sql(sql, dialect=dialect, schema=SCHEMA)

    assert lineage.gaps == []
    assert [edge[:4] for edge in lineage.edges] == [("t", "a", "o", "k")]


@pytest.mark.parametrize("title", ABSURD)
def test_an_absurd_script_is_a_gap(title):
    dialect, sql, reason = ABSURD[title]

    [gap] = trace_sql(sql, dialect=dialect, schema=SCHEMA).gaps

    assert reason in gap.reason


@pytest.mark.parametrize("dialect", sorted(set(DIALECT_MODULE_NAMES) - {"dax", "prql"}))
def test_every_sql_dialect_reads_a_script(dialect):
    lineage = trace_sql("create table w (c int); insert into w select a from t", dialect=dialect)

    assert ([edge[:4] for edge in lineage.edges], lineage.gaps) == ([("t", "a", "w", "c")], [])


def test_a_mangled_script_raises_nothing_and_loses_no_earlier_statement():
    text = "".join(
        path.read_text() for path in sorted((Path(__file__).parent / "cases" / "scripts").glob("*.sql"))
    )
    cases = re.findall(r"^-- case: .*? \[(\w+).*\n((?:(?!-- ).*\n)+)", text, re.M)
    scripts = [(dialect, re.findall(r"\w+|\s+|.", sql)) for dialect, sql in cases if dialect != "all"]
    chance = random.Random(0)
    for _ in range(800):
        dialect, words = chance.choice(scripts)
        words = list(words)
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(words) + 1)
            words[at : at + chance.choice([0, 1, 4, 500])] = chance.choices(
                chance.choice(scripts)[1], k=chance.randrange(3)
            )
        sql = "insert into first_target (c) select d from first_source;\n" + "".join(words)

        lineage = trace_sql(sql, dialect=dialect)

        assert lineage.edges[0][:4] == ("first_source", "d", "first_target", "c"), sql
        assert all(isinstance(column.expression, str) for column in lineage.columns), sql


def test_a_plain_query_does_not_load_the_script_reader():
    program = (
        "import sys; from metadata_assets.lineage import trace_sql;"
        "trace_sql('select inserted_at from t; -- end');"
        "print('metadata_assets.lineage.scripts' in sys.modules)"
    )

    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "False\n"

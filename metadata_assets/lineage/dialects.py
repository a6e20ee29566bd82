"""How each dialect resolves names. SQLGlot knows the grammars but not these rules."""

from dataclasses import dataclass
from functools import cache

from sqlglot import Dialect, exp
from sqlglot.dialects import DIALECT_MODULE_NAMES
from sqlglot.dialects.dialect import NormalizationStrategy
from sqlglot.errors import ErrorLevel, SqlglotError

from metadata_assets.errors import InputError, did_you_mean
from metadata_assets.lineage.rewrites import install_rewrites

GENERIC = "generic"

_OTHER_NAMES = {
    "ansi": GENERIC,
    "postgresql": "postgres",
    "mssql": "tsql",
    "sqlserver": "tsql",
    "t-sql": "tsql",
    "mariadb": "mysql",
}
_FAMILIES = {
    "databricks": "spark",
    "spark2": "spark",
    "presto": "trino",
    "athena": "trino",
    "dune": "trino",
    "fabric": "tsql",
    "materialize": "postgres",
    "risingwave": "postgres",
    "doris": "mysql",
    "starrocks": "mysql",
    "singlestore": "mysql",
}
# Words that parse as columns but are supplied by the engine, unless a table has a column of that name.
_STANDARD_WORDS = "current_user session_user system_user current_role current_schema current_catalog "
_STANDARD_WORDS += "current_date current_time current_timestamp localtime localtimestamp"
_ENGINE_WORDS = {
    GENERIC: "sysdate rownum",
    "bigquery": "_partitiondate _partitiontime _file_name _table_suffix _dbt_max_partition",
    "clickhouse": "_part _partition_id _path _file _table _shard_num _sample_factor",
    "duckdb": "rowid",
    "hive": "input__file__name block__offset__inside__file grouping__id",
    "mysql": "utc_date utc_time utc_timestamp",
    "oracle": "rownum rowid sysdate systimestamp user uid ora_rowscn sessiontimezone dbtimezone",
    "postgres": "user ctid xmin xmax cmin cmax tableoid",
    "redshift": "user sysdate current_user_id",
    "snowflake": "metadata$action metadata$isupdate metadata$row_id "
    "metadata$filename metadata$file_row_number",
    "spark": "_metadata grouping__id",
    "sqlite": "rowid",
    "teradata": "user date time session database",
    "trino": "$path $file_size $file_modified_time $bucket $partition current_path",
    "tsql": "user",
}


@dataclass(frozen=True)
class Rules:
    dialect: Dialect
    family: str
    casing: NormalizationStrategy
    engine_words: frozenset[str]
    aliases_in_select: bool
    aliases_in_joins: bool
    aliases_in_where: bool
    aliases_look_ahead: bool
    aliases_hide_columns: bool
    aliases_win_in_grouping: bool
    aliases_in_group_by: bool
    aliases_in_having: bool
    aliases_win_in_sorting: bool
    """Inside an ORDER BY expression. A bare name there means an output in every dialect."""
    recursion_needs_no_keyword: bool
    has_dotted_fields: bool
    has_row_values: bool
    has_lambdas: bool
    has_pipes: bool
    has_column_patterns: bool
    """A quoted name may be a regular expression."""
    has_column_selectors: bool
    """One item of the select list may repeat itself over COLUMNS(…)."""
    subqueries_are_lateral: bool
    using_keeps_position: bool

    @property
    def is_case_aware(self) -> bool:
        return self.casing is not NormalizationStrategy.CASE_INSENSITIVE

    def key(self, identifier: exp.Expr) -> str:
        """The form in which the engine compares an identifier."""
        text = identifier.name
        if self.casing is NormalizationStrategy.CASE_INSENSITIVE:
            return text.lower()
        if self.casing is NormalizationStrategy.CASE_SENSITIVE or identifier.args.get("quoted"):
            return text
        return text.upper() if self.casing is NormalizationStrategy.UPPERCASE else text.lower()

    def render(self, node: exp.Expr) -> str:
        try:
            return node.sql(self.dialect, comments=False, unsupported_level=ErrorLevel.IGNORE)
        except (SqlglotError, RecursionError, AttributeError, LookupError, TypeError, ValueError):
            # SQLGlot parses some malformed calls that it then cannot print.
            return f"{node.key.upper()}(…)"


@cache
def rules_for(name: str | None) -> Rules:
    base, comma, settings = (name or GENERIC).partition(",")
    base = base.strip().lower()
    base = _OTHER_NAMES.get(base, base)
    try:
        dialect = Dialect.get_or_raise(("" if base == GENERIC else base) + comma + settings)
    except ValueError as error:
        hint = did_you_mean(base, [GENERIC, *DIALECT_MODULE_NAMES])
        raise InputError(f'"{name}" is not a SQL dialect. {hint}') from error

    family = _FAMILIES.get(base, base)
    install_rewrites(dialect, family)
    casing = dialect.normalization_strategy
    # SQLGlot's setting for these describes table names, or is only its default.
    if family in (GENERIC, "mysql", "teradata") or casing.name == "CASE_INSENSITIVE_UPPERCASE":
        casing = NormalizationStrategy.CASE_INSENSITIVE
    reuses_aliases = family in (GENERIC, "snowflake", "redshift", "duckdb", "clickhouse", "teradata")
    return Rules(
        dialect=dialect,
        family=family,
        casing=casing,
        engine_words=frozenset(f"{_STANDARD_WORDS} {_ENGINE_WORDS.get(family, '')}".split()),
        aliases_in_select=reuses_aliases or family == "spark",
        aliases_in_joins=family in ("snowflake", "clickhouse", "teradata", "sqlite"),
        aliases_in_where=reuses_aliases or family == "sqlite",
        aliases_look_ahead=family in ("clickhouse", "teradata"),
        aliases_hide_columns=family == "clickhouse",
        aliases_win_in_grouping=family in ("bigquery", "clickhouse"),
        aliases_in_group_by=family not in ("tsql", "trino"),
        aliases_in_having=family not in ("postgres", "tsql", "trino"),
        aliases_win_in_sorting=family in ("bigquery", "trino", "spark", "hive", "snowflake"),
        recursion_needs_no_keyword=family in (GENERIC, "tsql", "oracle", "snowflake", "sqlite"),
        has_dotted_fields=family in (GENERIC, "bigquery", "spark", "hive", "duckdb", "trino", "clickhouse"),
        has_row_values=family in (GENERIC, "bigquery", "postgres", "duckdb"),
        has_lambdas=family not in ("postgres", "mysql", "sqlite", "redshift"),
        has_pipes=family in (GENERIC, "bigquery", "spark"),
        has_column_patterns=family in ("hive", "spark"),
        has_column_selectors=family in ("duckdb", "clickhouse"),
        subqueries_are_lateral=family == "duckdb",
        using_keeps_position=family in ("duckdb", "sqlite", "clickhouse"),
    )

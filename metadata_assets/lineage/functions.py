"""What functions do to their arguments: aggregate, count, hash or merely transform."""

import re
from functools import cache

from sqlglot import exp

from metadata_assets.lineage.influence import AGGREGATION, COUNT, HASH, HASH_AGGREGATION, TRANSFORMATION


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


ROW_FUNCTIONS = _words("to_json to_jsonb row_to_json json_agg jsonb_agg json_arrayagg array_agg hstore")

REWRITTEN_AS_CONDITIONS = _words("div0 div0null zeroifnull nullifzero")

# SQLGlot counts these as aggregates, but each returns the value of a single row.
_ROW_PICKERS = (exp.Lag, exp.Lead, exp.FirstValue, exp.LastValue, exp.NthValue)
_COUNTS = (exp.Count, exp.CountIf, exp.ApproxDistinct, exp.RegrCount)
_HASHES = (
    exp.MD5,
    exp.MD5Digest,
    exp.MD5NumberLower64,
    exp.MD5NumberUpper64,
    exp.SHA,
    exp.SHA1Digest,
    exp.SHA2,
    exp.SHA2Digest,
    exp.StandardHash,
    exp.FarmFingerprint,
    exp.CityHash64,
)
_HASH_NAME = re.compile(
    r"hash|hashbytes|hashrow|hashtext(extended)?|ora_hash|fnv_hash|crc(32|64)c?|(binary_)?checksum|digest|hmac"
    r"|crypt|(half|hash_)?md[45](_\w+)?|(func_|hash_)?sha\d*(_\w+)?|blake3|hmac_\w+|murmur\w+"
    r"|(xx|sip|city|farm|metro|int|java|spooky_)hash\w*|farm_?fingerprint\w*"
)
_COUNT_NAME = re.compile(r"count(if|distinct|_big)?|uniq(exact|combined|combined64|hll12|theta)?(if)?|ndv")
_AGGREGATE_NAME = re.compile(r"\w+_agg|\w+agg|approx_\w+|regr_\w+|percentile\w*|quantile\w*|stats_\w+")
_AGGREGATE_NAMES = _words(
    "arbitrary bit_and bit_or bit_xor collect collect_list collect_set entropy every favg fsum geomean "
    "geometric_mean group_array histogram histogram_numeric json_group_array json_group_object list mad "
    "map_union mean product std stdevp total try_avg try_sum var varp wm_concat "
    "numeric_histogram reservoir_quantile st_extent"
)
# With more arguments, these work within one row.
_AGGREGATES_OF_ONE_ARGUMENT = _words("ave average maximum minimum st_collect st_makeline st_union")
ROW_PICKER_NAMES = _words("laginframe leadinframe")

_SKETCHES = ("hll_count", "kll_quantiles")  # BigQuery's families of functions, as in `hll_count.merge(x)`.

_AGGREGATE_USES = (AGGREGATION, COUNT, HASH_AGGREGATION)

_DATE_FUNCTION = re.compile(r"date|time|trunc|last_day|diff", re.I)
_DATE_PARTS = _words(
    "year quarter month week day hour minute second millisecond microsecond nanosecond dayofweek dayofyear "
    "weekday isoweek isoyear iso_week epoch yy yyyy qq mm wk ww dd dw dy hh mi ss ms "
    "years quarters months weeks days hours minutes seconds"
)


@cache
def _use_by_class(kind: type) -> int:
    if issubclass(kind, _COUNTS):
        return COUNT
    if issubclass(kind, _HASHES):
        return HASH
    if issubclass(kind, exp.HashAgg):
        return HASH_AGGREGATION
    if issubclass(kind, exp.AggFunc) and not issubclass(kind, _ROW_PICKERS):
        return AGGREGATION
    return TRANSFORMATION


@cache
def fixed_use(kind: type) -> int | None:
    """None for the kinds of node whose name must be read."""
    is_named = issubclass(kind, exp.Anonymous | exp.AnonymousAggFunc | exp.ParameterizedAgg)
    return None if is_named else _use_by_class(kind)


def use_of(node: exp.Expr) -> int:
    """How the node uses its arguments."""
    kind: type = type(node)
    if use := fixed_use(kind):
        return use
    name = node.name.lower()
    if _COUNT_NAME.fullmatch(name):
        return COUNT
    if _HASH_NAME.fullmatch(name):
        return HASH
    is_called_as_aggregate = node.arg_key == "this" and isinstance(node.parent, exp.Filter | exp.WithinGroup)
    if isinstance(node.parent, exp.Dot) and node.parent.this.name.lower() in _SKETCHES:
        return TRANSFORMATION if name.startswith("extract") else AGGREGATION
    if name in _AGGREGATES_OF_ONE_ARGUMENT and len(node.expressions) == 1:
        return AGGREGATION
    if name in ROW_PICKER_NAMES:
        return TRANSFORMATION
    if is_called_as_aggregate or name in _AGGREGATE_NAMES or _AGGREGATE_NAME.fullmatch(name):
        return AGGREGATION
    return _use_by_class(kind)


def is_keyword_argument(word: str, node: exp.Expr) -> bool:
    """Whether a word parsed as a column is really a unit, like `day` in `date_bucket(day, 1, ts)`."""
    call = node.parent
    if isinstance(call, exp.Anonymous) and call.name.lower() in ("get_format", "identity"):
        return node.index == 0 and len(call.expressions) > 1  # A type, as in `identity(int, 1, 1)`.
    if word not in _DATE_PARTS or not isinstance(call, exp.Func):
        return False
    if isinstance(call, exp.Anonymous):
        if call.name.lower() == "trunc":
            return node.index == 1
        is_first_of_several = node.index == 0 and len(call.expressions) > 1
        is_constructor = "part" in call.name.lower() and "from" in call.name.lower()
        is_constructor = is_constructor or call.name.lower().startswith("make")
        return is_first_of_several and not is_constructor and bool(_DATE_FUNCTION.search(call.name))
    return node.arg_key == "unit"


def has_aggregate(node: exp.Expr) -> bool:
    return any(_aggregates(inner) for inner in node.walk(prune=lambda inner: isinstance(inner, exp.Query)))


def is_inside_aggregate(node: exp.Expr | None) -> bool:
    while node and not isinstance(node, exp.Query):
        if _aggregates(node) or isinstance(node, exp.Filter):
            return True
        node = node.parent
    return False


def _aggregates(node: exp.Expr) -> bool:
    """Whether the node reduces a group to one row, as a windowed aggregate does not."""
    if use_of(node) not in _AGGREGATE_USES:
        return False
    while isinstance(node.parent, exp.Filter | exp.IgnoreNulls | exp.RespectNulls | exp.WithinGroup):
        node = node.parent
    return not (isinstance(node.parent, exp.Window) and node.arg_key == "this")


def aggregated_outputs(select: exp.Select) -> list[exp.Expr]:
    """The outputs that cannot be group keys: aggregates, windows, and what is built on their aliases."""
    aliases: set[str] = set()
    found = []
    for output in select.expressions:
        if type(output) is exp.Column and not aliases:
            continue
        for node in output.walk(prune=lambda inner: isinstance(inner, exp.Query)):
            is_alias = isinstance(node, exp.Column) and not node.table and node.name.lower() in aliases
            if is_alias or isinstance(node, exp.Window) or use_of(node) in _AGGREGATE_USES:
                found.append(output)
                aliases.add(output.alias.lower())
                break
    return found

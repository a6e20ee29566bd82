"""YAML read with the line of every key.

Scalars stay text. Plain YAML would turn the column names `no`, `on` and `007` into a boolean or a
number; here the model converts only where it wants one.
"""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import yaml

from metadata_assets.errors import InputError
from metadata_assets.surrogates import mend_surrogates
from metadata_assets.unzipping import unzipped

Place = tuple[str | int, ...]
_MERGE_TAG = "tag:yaml.org,2002:merge"
_NULL_TAG = "tag:yaml.org,2002:null"
_MOST_REPEATED_VALUES = 1_000_000


@dataclass(frozen=True)
class Mistake:
    place: Place
    message: str
    line: int | None = None


@dataclass
class Document:
    path: Path
    data: object = None
    lines: dict[Place, int] = field(default_factory=dict)
    repeated_keys: list[Mistake] = field(default_factory=list)
    text: str = ""

    def line_of(self, place: Place) -> int:
        while place and place not in self.lines:
            place = place[:-1]
        return self.lines.get(place, 1)

    def where(self, *place: str | int) -> str:
        return f"{self.path.name}:{self.line_of(place)}"


def dotted(place: Place) -> str:
    parts = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place)
    return parts.lstrip(".") or "top level"


def read_document(path: Path) -> Document:
    try:
        text = _decode(path)
        # JSON is YAML, except that it may be indented with tabs.
        root = yaml.compose(
            text.replace("\t", " ") if text.lstrip().startswith("{") else text, yaml.SafeLoader
        )
        require_modest_anchors(root, path)
        document = Document(path, text=text)
        document.data = None if root is None else _plain(root, (), document)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        if ".json" in path.suffixes:
            raise InputError(f"{path.name}:{line}: not valid JSON: {error.problem}.") from None
        raise InputError(
            f"{path.name}:{line}: not valid YAML: {error.problem}. "
            "Indent with spaces, and put quotes around a value that holds : # [ or {."
        ) from None
    except yaml.YAMLError:
        raise InputError(f"{path.name}: holds characters that are not text. Save it as UTF-8.") from None
    except RecursionError:
        raise InputError(f"{path.name}: nested too deeply, or an anchor contains itself.") from None
    return document


def require_modest_anchors(root: yaml.Node | None, path: Path) -> None:
    """A few lines of anchors that name each other can stand for billions of values."""

    @cache
    def values(node: yaml.Node) -> int:
        if isinstance(node, yaml.MappingNode):
            return 1 + sum(values(key) + values(value) for key, value in node.value)
        return 1 + sum(map(values, node.value)) if isinstance(node, yaml.SequenceNode) else 1

    if root and values(root) - values.cache_info().currsize > _MOST_REPEATED_VALUES:
        raise InputError(
            f"{path.name}: its anchors repeat over {_MOST_REPEATED_VALUES:,} values. Nest fewer of them."
        )


def _decode(path: Path) -> str:
    try:
        content = unzipped(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}.") from None
    try:
        return content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path.name}:{line}: this is not UTF-8. Save the file as UTF-8.") from None


def _plain(node: yaml.Node, place: Place, document: Document) -> object:
    document.lines.setdefault(place, node.start_mark.line + 1)
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, (*place, index), document) for index, item in enumerate(node.value)]
    if not isinstance(node, yaml.MappingNode):
        return None if node.tag == _NULL_TAG else mend_surrogates(node.value)
    inherited: dict[str, object] = {}
    own: dict[str, object] = {}
    for key, value in node.value:
        if key.tag == _MERGE_TAG:
            for parent in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                if isinstance(merged := _plain(parent, place, document), dict):
                    inherited = merged | inherited
            continue
        name, line = mend_surrogates(str(key.value)), key.start_mark.line + 1
        if name in own:
            message = f'"{name}" is already given on line {document.lines[(*place, name)]}. Keep one.'
            document.repeated_keys.append(Mistake((*place, name), message, line))
            continue
        document.lines[(*place, name)] = line
        own[name] = _plain(value, (*place, name), document)
    return inherited | own

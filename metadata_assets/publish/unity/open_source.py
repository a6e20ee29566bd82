"""Open-source Unity Catalog. It has tables, but no tags, terms or lineage."""

from collections.abc import Iterator

from metadata_assets.config.publish import UnitySettings
from metadata_assets.publish.http import Http
from metadata_assets.publish.picture import Picture
from metadata_assets.publish.target import Item, Memo
from metadata_assets.publish.unity.api import OpenSourceApi
from metadata_assets.publish.unity.plan import containers, golden_tables, registration
from metadata_assets.publish.unity.registry import Registry


class UnityCatalog:
    def __init__(self, settings: UnitySettings, http: Http) -> None:
        self._settings, self._http = settings, http

    def plan(self, picture: Picture) -> Iterator[Item]:
        if tables := golden_tables(self._settings, picture):
            yield from containers(self._settings)
            yield from (registration(self._settings, picture, *table) for table in tables.items())

    def connect(self) -> None:
        self._registry = Registry(OpenSourceApi(self._http))

    def put(self, item: Item, memo: Memo) -> None:
        if item.ref.kind == "table":
            self._registry.put_table(item.body, memo)
        else:
            self._registry.put_container(item.ref.kind, item.body, memo)

    def remove(self, item: Item, memo: Memo) -> None:
        if item.ref.kind == "table":
            self._registry.remove_table(item.body, memo)
        else:
            self._registry.remove_container(item.ref.kind, item.body, memo)

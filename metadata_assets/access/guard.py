"""Puts one caller's requests to the policy, with the facts that it needs from the store and the settings."""

from collections.abc import Iterable
from functools import cached_property

import sqlalchemy as sa

from metadata_assets.access import domains
from metadata_assets.access.policy import (
    Caller,
    Clearance,
    Permission,
    Request,
    Verdict,
    decide,
    depends_on_domain,
)
from metadata_assets.access.refusals import NotAllowedError
from metadata_assets.catalog.facts import Node
from metadata_assets.catalog.graph import Graph
from metadata_assets.config.model import Config
from metadata_assets.config.workspace import Workspace
from metadata_assets.governance.vocabulary import PII, Vocabulary
from metadata_assets.store.database import Store
from metadata_assets.store.schema import entities

About = str | Node | frozenset[str] | None
"""The name of a source, entity, table or column; a table; or domains that are already worked out."""


class Guard:
    def __init__(self, store: Store, workspace: Workspace | None, caller: Caller) -> None:
        self.store, self.workspace, self.caller = store, workspace, caller
        self.config = workspace.config if workspace else Config()

    def ask(self, permission: Permission, about: About = None, tags: Iterable[str] = ()) -> Verdict:
        needed = {self.vocabulary.name(tag): level for tag in tags if (level := self.clearance_for(tag))}
        found = self.domains_of(about if depends_on_domain(self.caller, permission) else None)
        return decide(self.caller, Request(permission, found, needed))

    def may(self, permission: Permission, about: About = None, tags: Iterable[str] = ()) -> bool:
        return self.ask(permission, about, tags).is_allowed

    def require(self, permission: Permission, about: About = None, tags: Iterable[str] = ()) -> str:
        """Returns the caller's name, for the ledger."""
        verdict = self.ask(permission, about, tags)
        if not verdict.is_allowed:
            raise NotAllowedError(verdict.objection, self.caller.name, permission)
        return self.caller.name

    def domains_of(self, about: About) -> frozenset[str]:
        if about is None or isinstance(about, frozenset):
            return about or frozenset()
        with self.store.read() as connection:
            if isinstance(about, Node):
                return domains.of_table(self.config, Graph(connection), about)
            return domains.of_name(self.config, self.store, Graph(connection), about)

    def known_domains(self) -> set[str]:
        with self.store.read() as connection:
            names: list[str] = list(connection.scalars(sa.select(entities.c.name)))
        return {*self.config.sources, *self.config.access.domains}.union(*map(self.domains_of, names))

    def clearance_for(self, tag: str) -> Clearance | None:
        """None for a tag that is not sensitive."""
        for given, level in self.config.access.clearances.items():
            if self.vocabulary.is_same(given, tag):
                return level
        if not self.vocabulary.is_sensitive(tag):
            return None
        return "confidential" if self.vocabulary.name(tag) == PII else "restricted"

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.config.governance)

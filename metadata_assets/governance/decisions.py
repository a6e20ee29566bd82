"""What people decide about tags. Each decision is a fact that no harvest can retract, and a ledger entry."""

from datetime import datetime

from metadata_assets.catalog.facts import Exemptions, Fact, Spot, Tagging
from metadata_assets.catalog.history import Witness
from metadata_assets.catalog.statements import FactT, Statement
from metadata_assets.catalog.witnesses import PERSON
from metadata_assets.errors import InputError, did_you_mean
from metadata_assets.governance.own import Exemption, exemptions, named_at
from metadata_assets.governance.tags import Tags
from metadata_assets.store import ledger


class Decision:
    """About one tag on one table or column. `tags` must read from a connection that may write."""

    def __init__(self, tags: Tags, spot: Spot, spelling: str, actor: str, at: datetime) -> None:
        if not spelling.strip() or not spelling.isprintable():
            raise InputError("A tag needs a name of printable characters, such as PII.")
        self._tags, self._actor, self._at = tags, actor, at
        self._place = tags.places.now(spot)[-1]
        self.spot = spot if spot.column and spot.column.casefold() == self._place.column else self._place
        self.spot = self.spot._replace(node=self._place.node)
        self._held = next((t for t in tags.of(spot) if tags.vocabulary.is_same(t.name, spelling)), None)
        self.name = self._held.name if self._held else tags.vocabulary.name(spelling)
        self._label = tags.label(self.spot)

    def add(self) -> None:
        self._set_entered(is_tagged=True)
        kept = [e for e in self._exemptions() if e.inputs or not self._is_it(e.column, e.tag)]
        self._set_exemptions(kept)
        self._record("added")

    def remove(self, reason: str) -> None:
        """A tag that a source reports is overruled, since that source will report it again."""
        if not self._held or self._held.standing != "own":
            raise InputError(self._why_not_own())
        said = self._tags.claims(self.spot)
        witnesses = [claim.witness for claim in said if self._tags.vocabulary.is_same(claim.tag, self.name)]
        removed = self._set_entered(is_tagged=False)
        if witnesses != [PERSON] * removed:
            overruled = Exemption(self._place.column, self.name, (), reason, self._actor)
            self._set_exemptions([*self._exemptions(), overruled])
        self._record("removed", reason)

    def stop(self, reason: str) -> None:
        """It covers the inputs that bring the tag today. Nobody has vouched for one that comes later."""
        if not reason.strip():
            raise InputError("A stop needs a reason. Give it with --reason.")
        if not self.spot.column:
            raise InputError(f"A tag is stopped at a column. Name one of {self._label}.")
        if not self._held:
            raise InputError(self._why_not_own())
        if self._held.standing == "own":
            raise InputError(f"{self.name} was put on {self._label} itself. Use `assay tag remove`.")
        inputs = tuple((*node, column) for node, column in self._tags.bringers(self.spot, self.name))
        stop = Exemption(self._place.column, self.name, inputs, reason.strip(), self._actor)
        self._set_exemptions([*self._exemptions(), stop])
        self._record("stopped", stop.reason)

    def resume(self) -> None:
        kept = [entry for entry in self._exemptions() if not self._is_it(entry.column, entry.tag)]
        if kept == self._exemptions():
            raise InputError(f"Nobody has stopped or overruled {self.name} at {self._label}.")
        self._set_exemptions(kept)
        self._record("resumed")

    def _why_not_own(self) -> str:
        if not self._held:
            names = [tag.name for tag in self._tags.of(self.spot)]
            return f'{self._label} has no tag "{self.name}". {did_you_mean(self.name, names)}'
        return (
            f"{self._label} has {self.name} from {self._tags.label(self._held.path[0])}. "
            "Remove it there, or stop it here with `assay tag stop`."
        )

    def _is_it(self, column: str | None, tag: str) -> bool:
        return column == self._place.column and self._tags.vocabulary.is_same(tag, self.name)

    def _set_entered(self, *, is_tagged: bool) -> int:
        """Moves all entries to today's names. Returns how many there were of this tag."""
        places, node = self._tags.places, self._place.node
        kept, dropped = {(self.spot.column, self.name)} if is_tagged else set(), 0
        for said in self._entered(Tagging):
            for column, tag in said.fact.tags:
                for _, name in places.now(Spot(node, column), named_at(said)):
                    if self._is_it(name, tag):
                        dropped += 1
                    else:
                        kept.add((column if column and column.casefold() == name else name, tag))
        renamed = [at.isoformat() for at, _, change in self._tags.graph.changes(node) if change.new_name]
        self._replace(
            Tagging, Tagging(tuple(sorted(kept, key=str)), max(renamed, default=None)) if kept else None
        )
        return dropped

    def _exemptions(self) -> list[Exemption]:
        return list(exemptions(self._tags.graph, self._tags.places, self._place.node))

    def _set_exemptions(self, entries: list[Exemption]) -> None:
        self._replace(Exemptions, Exemptions(tuple(map(tuple, entries))) if entries else None)

    def _entered(self, kind: type[FactT]) -> list[Statement[FactT]]:
        graph, node = self._tags.graph, self._place.node
        names = [node, *(name for name in graph.former_nodes(node) if self._tags.places.table(name) == node)]
        return [said for name in names for said in graph.statements(name, kind) if said.witness == PERSON]

    def _replace(self, kind: type[Fact], fact: Fact | None) -> None:
        witness = Witness(self._tags.graph.history.connection, PERSON)
        for said in self._entered(kind):
            witness.retract(said.node, kind, self._at)
        if fact:
            witness.observe(self._place.node, fact, self._at)

    def _record(self, verb: str, reason: str = "") -> None:
        details = {"node": self.spot.node, "column": self.spot.column, "tag": self.name, "reason": reason}
        connection = self._tags.graph.history.connection
        ledger.append(connection, f"tag.{verb}", details, actor=self._actor, at=self._at)

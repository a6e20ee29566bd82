"""Identity and decisions as properties over random histories, with the real matcher and store."""

import shutil
import tempfile
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from metadata_assets.config.model import Columns, Rules
from metadata_assets.errors import InputError
from metadata_assets.mastering import decisions
from metadata_assets.mastering.candidates import propose
from metadata_assets.mastering.clusters import match_entity
from metadata_assets.mastering.entities import Plan
from metadata_assets.mastering.intake import InputTable
from metadata_assets.mastering.publication import publish
from metadata_assets.mastering.register import retired_ids, survivor
from metadata_assets.store.database import Store

PLAN = Plan("person", "person", Rules(), is_from_files=True)
PEOPLE = ["Ada Quillfoot", "Bo Inkwick", "Cy Ottershaw"]
KEYS = [f"{source}:{number}" for source in "ab" for number in "123"]
EXPORTS = st.dictionaries(st.sampled_from("123"), st.sampled_from(PEOPLE), min_size=1)


class History(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.store = Store(Path(tempfile.mkdtemp()))
        self.exports, self.ids, self.last_ids, self.holders = {}, {}, {}, {}

    def teardown(self):
        shutil.rmtree(self.store.home)

    def standing(self):
        with self.store.read() as connection:
            return decisions.standing(decisions.all_decisions(connection), "link", "separate")

    def run(self, *sources):
        tables = [
            InputTable(
                source,
                pl.DataFrame(
                    {"source_id": key, "name": name, "email": f"{name.split()[1]}@x.example"}
                    for key, name in self.exports[source].items()
                ),
                Columns(),
            )
            for source in sources
        ]
        _, published = publish(
            self.store,
            PLAN,
            propose(self.store, PLAN, match_entity(self.store, PLAN, tables), is_shrink_confirmed=True),
        )
        self.ids = {f"{source}:{key}": mdm_id for source, key, mdm_id in published["crosswalk"].rows()}
        with self.store.read() as connection:
            retired = retired_ids(connection, PLAN.name)

        # A source that is left out is still there, and a record that left is not.
        assert self.ids.keys() == {f"{source}:{key}" for source, rows in self.exports.items() for key in rows}
        assert not retired.keys() & set(self.ids.values())
        for decision in self.standing():
            if set(decision.pair) <= self.ids.keys():
                left, right = (self.ids[key] for key in decision.pair)
                assert (left == right) == (decision.kind == "link")
        for mdm_id in set(self.ids.values()):
            members = {key for key in self.ids if self.ids[key] == mdm_id}
            # An id never returns as something else: only to records that held it, or one merged into it.
            assert mdm_id not in self.holders or self.holders[mdm_id] & members
            self.holders.setdefault(mdm_id, set()).update(members)
        for key, mdm_id in self.last_ids.items():
            if key in self.ids:  # The id that it had lives on, or redirects to one that does.
                assert survivor(mdm_id, retired) in self.ids.values()
        for mdm_id in retired:
            self.holders[survivor(mdm_id, retired)] |= self.holders[mdm_id]
        self.last_ids |= self.ids

    @initialize(a=EXPORTS, b=EXPORTS)
    def first_load(self, a, b):
        self.exports = {"a": a, "b": b}
        self.run("a", "b")

    @rule(source=st.sampled_from("ab"), export=EXPORTS)
    def load(self, source, export):
        self.exports[source] = export
        self.run(source)

    @rule()
    def a_rerun_changes_nothing(self):
        before = self.ids
        self.run("b", "a")
        assert self.ids == before

    def decide(self, kind, left, right):
        with self.store.write() as connection:
            steward = decisions.Steward("ada", datetime.now(UTC))
            return decisions.decide(connection, PLAN.name, kind, {"left": [left], "right": [right]}, steward)

    def undo(self, decision):
        with self.store.write() as connection:
            decisions.undo(connection, decision.label, decisions.Steward("ada", datetime.now(UTC)))
        self.run("a")

    @rule(kind=st.sampled_from(["link", "separate"]), pair=st.permutations(KEYS))
    def a_decision(self, kind, pair):
        with suppress(InputError):
            self.decide(kind, *pair[:2])
        self.run("a")

    @precondition(lambda self: len(set(self.ids.values())) > 1)
    @rule(data=st.data())
    def undoing_a_merge_restores_the_ids(self, data):
        before, earlier = self.ids, self.standing()
        left = data.draw(st.sampled_from(sorted(before)))
        right = data.draw(st.sampled_from([key for key in sorted(before) if before[key] != before[left]]))
        try:
            decision = self.decide("link", left, right)
        except InputError:
            return
        self.run("a")
        is_whole_merge = all(
            (self.ids[key] == self.ids[left]) == (before[key] in (before[left], before[right]))
            for key in before
        )
        if decision not in earlier:
            self.undo(decision)
            assert self.ids == before or not is_whole_merge


TestHistory = History.TestCase
TestHistory.settings = settings(max_examples=8, stateful_step_count=6, deadline=None, derandomize=True)

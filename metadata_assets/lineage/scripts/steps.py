"""The shape of a script: statements, and the control flow around them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from metadata_assets.lineage.scripts.spans import Span


@dataclass(eq=False)
class Unreadable:
    reason: str
    span: Span | None = None


@dataclass(eq=False)
class Declaration:
    """One entry of a DECLARE section."""

    span: Span


@dataclass(eq=False)
class Block:
    """Steps whose declarations end with them."""

    steps: Sequence[Step]


@dataclass(eq=False)
class Branch:
    """Exactly one of the alternatives runs. An empty one stands for a missing ELSE."""

    conditions: Sequence[Span]
    alternatives: Sequence[Sequence[Step]]


@dataclass(eq=False)
class Loop:
    header: Span
    """From its keyword on: `FOR r IN …`, `WHILE …`, `UNTIL …`, or nothing."""
    steps: Sequence[Step]


@dataclass(eq=False)
class Routine:
    kind: str
    name: Span
    parameters: Sequence[Span]
    options: Span
    """What stands between the parameters and the body."""
    steps: Sequence[Step]


Step = Span | Unreadable | Declaration | Block | Branch | Loop | Routine

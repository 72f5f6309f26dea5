"""Every tenant's saved runs, each with where its sides come from."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

from sqlalchemy import select

from darpan.app import App
from darpan.automations.document import AutomationDocument, OriginDocument
from darpan.store.automations import Automation, Connection
from darpan.store.base import digest
from darpan.store.runs import Definition
from darpan_spark.errors import InvalidDefinition
from darpan_spark.model import Comparison, RuleSet, SavedRun
from darpan_spark.model.documents import validated
from darpan_spark.sides import SIDES, Side


@dataclass(frozen=True)
class Use:
    """One side of an automation."""

    automation: str
    side: Side
    origin: OriginDocument
    kind: str  # of its connection


@dataclass(frozen=True)
class Entry:
    tenant: str
    id: str
    title: str
    version: int
    document: dict[str, Any]
    rule_set: dict[str, Any] | None
    uses: tuple[Use, ...]

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """One; or for a mapping, enough to cover every member. None if it is invalid, which its runs will say."""
        try:
            saved_run = validated(SavedRun, self.document, self.id)
            rule_set = validated(RuleSet, self.rule_set, self.id) if self.rule_set else None
            members = list(saved_run.members or ())
            return [saved_run.comparison(pair, rule_set) for pair in pairwise(members)] or [
                saved_run.comparison((), rule_set)
            ]
        except InvalidDefinition:
            return []


def entries(app: App, only: tuple[str, str] | None = None) -> list[Entry]:
    """All of them; or `only` a tenant's saved run, without its automations."""
    current = select(Definition).where(Definition.current.is_(True)).order_by(Definition.tenant, Definition.slug)
    if only:
        current = current.where(
            Definition.tenant == only[0], (Definition.slug == only[1]) | (Definition.kind == "rule_set")
        )
    uses = defaultdict(list)
    with app.db.read() as session:
        rows = session.scalars(current).all()
        automations = [] if only else session.scalars(select(Automation).order_by(Automation.slug)).all()
        kinds = {(each.tenant, each.slug): each.kind for each in session.scalars(select(Connection))}
    for row in automations:
        document = AutomationDocument.model_validate(row.document)
        for side in SIDES:
            origin = document.side(side)
            uses[row.tenant, row.saved_run_id].append(Use(row.slug, side, origin, kinds[row.tenant, origin.connection]))
    shared = {(row.tenant, row.slug): row.document for row in rows if row.kind == "rule_set"}
    return [
        Entry(
            row.tenant,
            row.slug,
            row.title,
            row.version,
            row.document,
            shared.get((row.tenant, row.document.get("rule_set", ""))),
            tuple(uses[row.tenant, row.slug]),
        )
        for row in rows
        if row.kind == "saved_run"
    ]


def fingerprint(app: App) -> str:
    """It changes whenever `entries` would, and is cheap enough to ask for often."""
    with app.db.read() as session:
        found = (
            select(Definition.id).where(Definition.current.is_(True)),
            select(Automation.id, Automation.document).order_by(Automation.id),
            select(Connection.id, Connection.kind),
        )
        return digest([sorted(digest(tuple(row)) for row in session.execute(each)) for each in found])

"""What stands upstream of a saved run: each side's source, and the connections that those are on."""

from collections.abc import Iterator, Sequence

import dagster as dg
import sqlglot

from darpan.automations.catalog import Entry, Use
from darpan_dagster.assets.metadata import plain
from darpan_dagster.assets.reconciliation import source_key
from darpan_spark.sides import SIDES

_CONNECTIONS = "_connections"  # no saved run's ID starts with an underscore


def source_specs(entry: Entry, group: str) -> Iterator[dg.AssetSpec]:
    for side in SIDES:
        uses = [use for use in entry.uses if use.side == side]
        places = {use.automation: f"{use.origin.connection}: {_place(use)}" for use in uses}
        label = (entry.document.get(side) or {}).get("label") or f"The {side} side"
        yield dg.AssetSpec(
            source_key(entry, side),
            deps={_connection_key(entry, use) for use in uses},
            description=plain(f"{label}, from {'; '.join(places.values()) or 'files that are given by hand'}"),
            group_name=group,
            metadata={f"automation {name}": place for name, place in places.items()},
        )


def connection_specs(entries: Sequence[Entry]) -> list[dg.AssetSpec]:
    """Their settings are secret, so each shows only its kind."""
    kinds = {_connection_key(entry, use): use.kind for entry in entries for use in entry.uses}
    return [
        dg.AssetSpec(key, description=f"A connection of the kind {kind}.", group_name="connections", kinds={kind})
        for key, kind in kinds.items()
    ]


def _connection_key(entry: Entry, use: Use) -> dg.AssetKey:
    return dg.AssetKey([entry.tenant, _CONNECTIONS, use.origin.connection])


def _place(use: Use) -> str:
    """The path, or the tables that the query reads. A query's own text may hold values."""
    if use.origin.path:
        return use.origin.path
    try:
        query = sqlglot.parse_one(use.origin.query or "", dialect="postgres")
    except (sqlglot.errors.SqlglotError, RecursionError):
        return "a query"
    own = {each.alias for each in query.find_all(sqlglot.exp.CTE)}
    tables = {".".join(filter(None, (each.db, each.name))) for each in query.find_all(sqlglot.exp.Table)}
    return ", ".join(sorted(tables - own - {""})) or "a query"

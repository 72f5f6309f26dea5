"""Remember the files that were archived: a writer may yet finish one, and a correction needs its partner."""

from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta

from sqlalchemy import Select, or_, select, true
from sqlalchemy.orm import Session

from darpan.automations.listing import Listing
from darpan.automations.pairs import Found
from darpan.sources.files import Entry
from darpan.sources.patterns import Dropped, Pattern, State, Watched
from darpan.store.automations import ArchivedFile
from darpan.store.base import now
from darpan_spark.sides import Side

WATCHED_FOR = timedelta(days=31)  # how long a change to an archived file, or to a schedule's files, is looked for
MOST_TOKENS = 1000  # in one statement


def archived_by(tenant: str, automation_id: str) -> Select[ArchivedFile]:
    mine = ArchivedFile.tenant == tenant, ArchivedFile.automation_id == automation_id
    return select(ArchivedFile).where(*mine).order_by(ArchivedFile.created_at)


def still_needed(
    session: Session, tenant: str, automation_id: str, listings: Collection[Listing]
) -> Sequence[ArchivedFile]:
    """Those archived lately, and those that share a token with a file that is there."""
    tokens = {file.token for listing in listings for file in listing.files}
    shared = ArchivedFile.token.in_(tokens) if len(tokens) < MOST_TOKENS else true()
    lately = ArchivedFile.created_at > now() - WATCHED_FOR
    return session.scalars(archived_by(tenant, automation_id).where(or_(shared, lately))).all()


def with_archived(
    watched: Mapping[Side, Watched], listings: Mapping[Side, Listing], rows: Sequence[ArchivedFile]
) -> Found:
    patterns = {side: Pattern(each.pattern) for side, each in watched.items()}
    files = {side: list(listing.files) for side, listing in listings.items()}
    for side, each in watched.items():
        for row in rows:
            same = row.side == side and row.connection == each.connection
            if same and each.archive and patterns[side].token_of(row.path) is not None:
                files[side].append(_as_it_is(row, listings[side].archive.get(row.archived_as or "")))
    return Found(patterns, files)


def version_of(entry: Entry) -> str:
    return f"{entry.size}:{entry.modified}"


def _as_it_is(row: ArchivedFile, entry: Entry | None) -> Dropped:
    if not entry:
        return Dropped(row.path, 0, 0, row.token, State.DELETED)
    state = State.ARCHIVED if version_of(entry) == row.version else State.CHANGED
    return Dropped(row.path, entry.size, entry.modified, row.token, state, row.archived_as)

"""What stands open as of a day. It needs no output."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from darpan.access.caller import Caller
from darpan.errors import NotFound, Refused
from darpan.history.chain import Chain
from darpan.history.reviews import Event
from darpan.history.stored import Opened
from darpan.review.differences import Difference
from darpan.saved_runs import versions as saved_runs
from darpan.store.history import StoredHistory
from darpan_spark.open_items.history import STANDING
from darpan_spark.output.published import as_dicts
from darpan_spark.result import RollForward


@dataclass(frozen=True)
class OpenItems:
    after: Opened  # the last batch up to the day
    day: date

    @property
    def count(self) -> int:
        return self.after.history.standing

    @property
    def roll_forward(self) -> tuple[RollForward, ...]:
        return self.after.history.contents.roll_forward

    def chunks(self) -> Iterator[list[dict[str, Any]]]:
        """Each item as its difference's fields, its age and its review. Those of earlier batches come first."""
        history = self.after.history
        for batch in (each for state in reversed(STANDING) for each in history.read(history.span(state))):
            yield [_item(Difference.of(row, self.after.reviews, self.day)) for row in as_dicts(batch)]


def open_items(caller: Caller, saved_run_id: str, members: Sequence[str] = (), day: date | None = None) -> OpenItems:
    with caller.read() as session:
        picked = saved_runs.resolve(caller, session, saved_run_id, members).saved_run.pick(members)
        chain = Chain.of(session, caller.tenant, saved_run_id, picked)
        if not (links := [link for link in chain.links if not day or link.place[:10] <= day.isoformat()]):
            raise NotFound(f'"{saved_run_id}" has no reconciled batch{f" up to {day}" if day else ""}.')
        if (stale := chain.first_stale) in links and stale:
            raise Refused(
                f"batch {stale.partition} has not been redone since an earlier one changed. If no run is at it, use "
                f"`darpan rerun {saved_run_id} --since {stale.place[:10]} --until {stale.place[:10]}`."
            )
        if not (after := Opened.of(caller.app, session, session.get(StoredHistory, links[-1].history_id))):
            raise NotFound(f"what was open after batch {links[-1].partition} was deleted after `retention_days`.")
    return OpenItems(after, day or after.batch.covers.date())


def _item(difference: Difference) -> dict[str, Any]:
    review = difference.review
    return {
        **difference.fields,
        "state": difference.state,
        "since": str(difference.since),
        "age_days": difference.age_days,
        "owner": review.assignee,
        "notes": [_said(event) for event in review.events if event.action == "note"],
        "acceptance": review.accepted and _said(review.accepted),
    }


def _said(event: Event) -> dict[str, str]:
    return {"text": event.text, "by": event.by, "at": event.at.isoformat(timespec="seconds")}

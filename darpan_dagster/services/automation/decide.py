"""Decide, from the files that are there and the clock, which firings are due. No I/O happens here."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import msgspec

from darpan_dagster.services.automation.document import AutomationDocument, duration
from darpan_dagster.services.automation.firing import Firing
from darpan_dagster.services.automation.listing import Listing
from darpan_dagster.services.automation.patterns import Dropped, in_order
from darpan_spark.model import Side

_HOLD = timedelta(minutes=10)  # how long a file that is being written keeps later ones waiting
_LATE = timedelta(days=31)  # how long a schedule still looks for a dated file that it missed


class Sighting(msgspec.Struct):
    stamp: str
    first: datetime
    unchanged_since: datetime


class Due(msgspec.Struct):
    at: datetime
    missed: bool = False


class Outage(msgspec.Struct):
    since: datetime
    reason: str
    told: bool = False


class Watch(msgspec.Struct, omit_defaults=True):
    """What an automation remembers from one look to the next."""

    seen: dict[str, Sighting] = msgspec.field(default_factory=dict)
    due: list[Due] = msgspec.field(default_factory=list)
    outage: Outage | None = None


@dataclass(frozen=True)
class Look:
    """One look at an automation's files. It updates `watch` as it goes."""

    document: AutomationDocument
    watch: Watch
    listings: Mapping[Side, Listing]
    now: datetime

    def drops(self, earlier: Iterable[Mapping[str, str | None]]) -> list[Firing]:
        """`earlier` holds the stamps of past firings, with none for a side that was absent."""
        used: set[tuple[str, str | None]] = set()
        reported: set[tuple[str, str | None]] = set()
        for stamps in earlier:
            (used if all(stamps.values()) else reported).update(stamps.items())
        patterns = self.document.patterns
        # A side with a fixed name, beside one with a date or batch, serves every pair.
        paired = [side for side, pattern in patterns.items() if pattern.tokens] or list(patterns)
        by_token: dict[str, dict[Side, list[Dropped]]] = defaultdict(lambda: {side: [] for side in paired})
        for side in paired:
            for file in self.listings[side].files:
                by_token[file.token][side].append(file)
        firings: list[Firing] = []
        previous, held = self._forget(), False
        for token in sorted(by_token, key=in_order):
            fresh = {side: [f for f in files if (side, f.stamp) not in used] for side, files in by_token[token].items()}
            if not any(fresh.values()):
                continue
            # A corrected file pairs with its old partner, but a fixed name never pairs with yesterday's.
            there = by_token[token] if any(pattern.tokens for pattern in patterns.values()) else fresh
            files = {side: fresh.get(side) or there.get(side, self.listings[side].files)[-1:] for side in patterns}
            sightings = {(side, f): self._sighted(previous, side, f) for side in files for f in files[side]}
            writing = [seen for (side, _), seen in sightings.items() if not self._settled(side, seen)]
            held = held or any(self.now - seen.first < _HOLD for seen in writing)
            first = min(seen.first for (side, file), seen in sightings.items() if file in fresh.get(side, ()))
            if all(files.values()) and not writing:
                firings += [] if held else _pairs(token, files)
            elif self.now - first >= (max(self.document.patience, _HOLD) if writing else self.document.patience):
                ready = {s: [f for f in each if self._settled(s, sightings[s, f])] for s, each in files.items()}
                present = {side: each[-1] if each else None for side, each in ready.items()}
                if not all(present.values()) and any(f and (s, f.stamp) not in reported for s, f in present.items()):
                    firings.append(Firing(token, present))
        return firings

    def fires(self) -> list[Firing]:
        """The scheduled fires whose files are there, or have been waited for long enough."""
        previous, firings, waiting = self._forget(), [], []
        for due in self.watch.due:
            firing = Firing.scheduled(self.document, due.at)
            files = newest_pair({side: each.files for side, each in self.listings.items()}, firing.token)
            # Every file is sighted, whatever the others' state, so that they all settle together.
            settled = [self._settled(side, self._sighted(previous, side, f)) for side, f in files.items() if f]
            overdue = self.now - due.at - self.document.patience
            if any(listing.at < due.at for listing in self.listings.values()):
                waiting.append(due)
            elif any(listing.problem for listing in self.listings.values()):
                if due.missed or overdue < timedelta():
                    waiting.append(due)
                else:
                    firings.append(firing)  # the run looks again, with retries, and says what is wrong
            elif all(files.values()):
                if all(settled):
                    firings.append(replace(firing, files=files))
                elif not due.missed and self._endless(files):
                    firings.append(replace(firing, files=dict.fromkeys(files)))
                    waiting.append(Due(due.at, missed=True))
                else:
                    waiting.append(due)
            elif due.missed or overdue < timedelta():
                waiting += [due] if overdue < _LATE else []
            else:
                firings.append(replace(firing, files=files))
                waiting += [Due(due.at, missed=True)] if firing.token else []
        self.watch.due = waiting
        return firings

    def _endless(self, files: Mapping[Side, Dropped | None]) -> bool:
        first = min(self.watch.seen[f"{side}:{file.path}"].first for side, file in files.items() if file)
        return self.now - first > max(self.document.patience, timedelta(hours=1))

    def _forget(self) -> dict[str, Sighting]:
        """Start the sightings afresh, so that those of files that are done with fall away."""
        previous, self.watch.seen = self.watch.seen, {}
        return previous

    def _sighted(self, previous: Mapping[str, Sighting], side: Side, file: Dropped) -> Sighting:
        name, at = f"{side}:{file.path}", self.listings[side].at
        seen = previous.get(name) or Sighting(file.stamp, at, at)
        self.watch.seen[name] = seen if seen.stamp == file.stamp else Sighting(file.stamp, seen.first, at)
        return self.watch.seen[name]

    def _settled(self, side: Side, seen: Sighting) -> bool:
        """By our own clock, since the server's may be wrong."""
        return self.listings[side].at - seen.unchanged_since >= duration(self.document.settle)


def newest_pair(files: Mapping[Side, list[Dropped]], day: str) -> dict[Side, Dropped | None]:
    """Each side's newest file under the latest token that starts with `day`, a complete pair if there is one."""
    tokens = [
        {f.token for f in each if f.token.startswith(day)} for each in files.values() if any(f.token for f in each)
    ]
    token = max(set.intersection(*tokens) or set.union(*tokens), key=in_order, default=None) if tokens else None
    return {side: next((f for f in reversed(each) if f.token in (token, "")), None) for side, each in files.items()}


def _pairs(token: str, files: Mapping[Side, list[Dropped]]) -> Iterator[Firing]:
    """Several new files under one token are each reconciled, oldest first."""
    for turn in range(max(map(len, files.values()))):
        yield Firing(token, {side: each[min(turn, len(each) - 1)] for side, each in files.items()})

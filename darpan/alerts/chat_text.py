"""Word an event for Google Chat."""

import re

from darpan.alerts.events import ChatText, Event
from darpan_spark.errors import counted

_MOST_WARNINGS = 10
# Chat has no escapes, so what it would read as markup becomes a look-alike.
_LOOK_ALIKES = str.maketrans("<>*~`", "‹›∗∼ˋ")


def chat_text(event: Event) -> str:
    if isinstance(event, ChatText):
        return event.text
    lines = [
        f"*{_plain(event.saved_run)}*: {event.status}",
        *([_plain(event.reason, 900)] if event.reason else []),
        f"Tenant: {_plain(event.tenant)}",
        f"Covers: {event.covers}",
        f"Result ID: {event.result_id}",
    ]
    if summary := event.summary:
        sides = summary.left, summary.right
        lines.append(f"Differences: {summary.total_differences:,}")
        lines += [f"Matched: {summary.share_matched} of the records"] * bool(summary.passes)
        counts = summary.by_type["ONLY_IN_LEFT"], summary.by_type["ONLY_IN_RIGHT"]
        lines += [f"Only in {_plain(side.label)}: {count:,}" for side, count in zip(sides, counts, strict=True)]
        lines += [f"Dropped from {_plain(s.label)} for a blank key: {s.no_key:,}" for s in sides if s.no_key]
    if event.history:
        lines.append(f"Since earlier batches: {event.history}")
    elif event.status == "SUCCESS":
        lines.append("It has not been compared with earlier batches.")
    lines += [f"Warning: {_plain(warning, 400)}" for warning in event.warnings[:_MOST_WARNINGS]]
    if more := event.warnings[_MOST_WARNINGS:]:
        lines.append(f"The result has {counted(len(more), 'more warning')}.")
    return "\n".join([*lines, f"<{event.link}|Open the result>"])


def _plain(text: str, longest: int = 200) -> str:
    """One line without markup, and short enough that a message stays under Chat's 32,000 bytes."""
    line = " ".join(text.split()).translate(_LOOK_ALIKES)[:longest]
    return re.sub(r"(?<![^\W_])_|_(?![^\W_])", "＿", line)  # within a word it is no markup

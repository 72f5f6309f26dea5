"""Warn when a side has lost columns or most of its rows, against the batches before it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import median_low

import msgspec

from darpan.access.caller import Caller
from darpan.store.runs import Batch, GeneratedOutput, RunResult, Status
from darpan_spark.errors import counted, listed
from darpan_spark.model import Comparison
from darpan_spark.output.published import Output
from darpan_spark.readers.fields import folded, in_earlier, without_data
from darpan_spark.readers.found import StagedSources
from darpan_spark.result import Summary
from darpan_spark.sides import SIDES

_BATCHES = 10  # that say what is usual


def unusual(caller: Caller, batch: Batch, comparison: Comparison, staged: StagedSources) -> Iterator[str]:
    """An export that broke can agree with the other side all the same, or differ from it as on any day."""
    summaries, outputs = _earlier(caller, batch)
    for side in SIDES:
        title, today = staged.title(comparison, side), staged.sides[side]
        usual = median_low([each.side(side).rows for each in summaries] or [0])
        if today.rows * 2 < usual:
            yield f"{title} has {counted(today.rows, 'row')}, under half of its usual {usual:,}."
        earlier = [each.result.files[side].fields for each in outputs if each.result.summary.side(side).rows]
        if today.rows and (lost := _lost(today.fields, earlier)):
            names = listed(without_data(lost), most=10)
            yield f"{title} lacks {counted(len(lost), 'column')} that it had before: {names}."


def _lost(fields: Sequence[str], earlier: Sequence[Sequence[str]]) -> list[str]:
    """Of the fields that the last batch had, or most batches did."""
    times = Counter(name for each in earlier for name in set(map(folded, each)))
    usual = [
        name for age, each in enumerate(earlier) for name in each if not age or times[folded(name)] * 2 > len(earlier)
    ]
    present = set(map(folded, fields))
    return list(
        {
            folded(name): name for name in usual if folded(name) not in present and not name.endswith(in_earlier(""))
        }.values()
    )


def _earlier(caller: Caller, batch: Batch) -> tuple[list[Summary], list[Output]]:
    """Each earlier batch's latest counts, newest first, and those of their outputs that are still there."""
    before = (Batch.place < batch.place) & Batch.withdrawn_by.is_(None)
    wanted = (
        caller.own(RunResult, RunResult.saved_run_id == batch.saved_run_id, RunResult.status == Status.SUCCESS, before)
        .add_columns(Batch.members, Batch.place, GeneratedOutput.location)
        .join(Batch, Batch.id == RunResult.batch_id)
        .outerjoin(GeneratedOutput, GeneratedOutput.run_result_id == RunResult.id)
        .order_by(Batch.place.desc(), Batch.created_at.desc(), RunResult.created_at.desc())
    )
    latest: dict[str, tuple[Summary, str | None]] = {}
    with caller.read() as session:
        for result, members, place, location in session.execute(wanted.limit(50 * _BATCHES)):
            if members == batch.members and place not in latest and len(latest) < _BATCHES:
                latest[place] = msgspec.convert(result.summary, Summary), location
    outputs = (Output(caller.app.storage / location) for _, location in latest.values() if location)
    return [summary for summary, _ in latest.values()], [each for each in outputs if each.result_file.exists()]

"""The work of the five assets: call the engine, then record or publish what it left."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict

from upath import UPath

from darpan.errors import Refused
from darpan.runs import results
from darpan.runs.attempt import Attempt
from darpan.runs.fetch import NothingArrived, fetch_originals
from darpan.runs.kept import Found, digest, folders_in_use, kept_inputs, load_stage, recorded
from darpan.runs.unusual import unusual
from darpan.sources.origins import KeptOriginal, Query, as_json, origin_of, originals_of
from darpan.store.runs import GeneratedOutput, RunResult, Status, Trigger
from darpan_spark.errors import MissingFiles
from darpan_spark.match.base_diffs import find_base_diffs
from darpan_spark.match.found import BaseDiffs
from darpan_spark.open_items.matched import write_matched_keys
from darpan_spark.output.publish import publish
from darpan_spark.output.published import Output
from darpan_spark.prepare.found import NormalizedDatasets
from darpan_spark.prepare.normalize import normalize
from darpan_spark.readers.found import StagedSources
from darpan_spark.readers.staging import stage_sources
from darpan_spark.rules.found import RuleDiffs
from darpan_spark.rules.rule_diffs import find_rule_diffs
from darpan_spark.runtime.engine import Engine
from darpan_spark.runtime.files import remove
from darpan_spark.sides import Side

log = logging.getLogger("darpan")
_AUTOMATIC = (Trigger.DROP, Trigger.SCHEDULE, Trigger.RUN_NOW)


def staged_sources(attempt: Attempt) -> StagedSources | None:
    """None, with `attempt.outcome` set, if an input never came or this content was already reconciled."""
    try:
        fetch_originals(attempt)
    except NothingArrived as absence:
        attempt.outcome = Status.NO_DATA, str(absence)
        return None
    _refuse_one_file_twice(attempt)
    if earlier := _duplicate_of(attempt):
        attempt.outcome = Status.SKIP_DUP, f"Run result {earlier} already reconciled the same content."
        return None
    return _stage(attempt)


def normalized_datasets(attempt: Attempt, engine: Engine) -> NormalizedDatasets:
    staged = _upstream(attempt, "staged_sources", StagedSources) or _stage(attempt)
    return _materialize(attempt, "normalized_datasets", lambda to: normalize(engine, attempt.comparison, staged, to))


def base_diffs(attempt: Attempt, engine: Engine) -> BaseDiffs:
    normalized = _upstream(attempt, "normalized_datasets", NormalizedDatasets) or normalized_datasets(attempt, engine)
    return _materialize(attempt, "base_diffs", lambda to: find_base_diffs(engine, attempt.comparison, normalized, to))


def rule_diffs(attempt: Attempt, engine: Engine) -> RuleDiffs:
    base = _upstream(attempt, "base_diffs", BaseDiffs) or base_diffs(attempt, engine)
    return _materialize(attempt, "rule_diffs", lambda to: find_rule_diffs(engine, attempt.comparison, base, to))


def generated_outputs(attempt: Attempt, engine: Engine) -> tuple[GeneratedOutput, Output] | None:
    """Write the output, then add its descriptor, which publishes it, and end the run result in one transaction."""
    if attempt.outcome:
        with attempt.committing() as (_, result):
            if result:
                results.end(result, *attempt.outcome)
                result.content = _content(attempt)
        return None
    rules = _upstream(attempt, "rule_diffs", RuleDiffs) or rule_diffs(attempt, engine)
    warnings = list(unusual(attempt.caller, attempt.batch, attempt.comparison, rules.base.normalized.staged))
    location = attempt.new_location("outputs")
    with _discarded_on_failure(attempt.app.storage / location) as folder:
        output = publish(attempt.comparison, rules, folder, warnings)
        if attempt.resolved.saved_run.batches == "incremental":
            write_matched_keys(engine, attempt.comparison, rules.base, output)
    status = Status(output.result.status)
    with attempt.committing() as (session, result):
        assert result, "a run that publishes has a run result"
        results.end(result, status, "Neither side has a record to compare." if status == Status.NO_DATA else None)
        result.summary, result.content = as_json(output.result.summary), _content(attempt)
        result.warnings = list(output.result.warnings)
        session.add(descriptor := _descriptor(attempt, result, location))
    return descriptor, output


@contextmanager
def _discarded_on_failure(folder: UPath) -> Iterator[UPath]:
    try:
        yield folder
    except BaseException:
        remove(folder)
        raise


def _materialize(attempt: Attempt, asset: str, work: Callable[[UPath], Found]) -> Found:
    """Work in a new folder, which replaces the stage's last one only when it is complete."""
    with _discarded_on_failure(attempt.app.storage / attempt.new_location("stages")) as folder:
        found = work(folder)
    with attempt.committing():
        before = folders_in_use(attempt.batch)
        attempt.batch.stages = recorded(attempt.app, attempt.batch, asset, found, attempt.comparison)
    for replaced in before - folders_in_use(attempt.batch):
        remove(attempt.app.storage / replaced)
    return found


def _upstream(attempt: Attempt, asset: str, kind: type[Found]) -> Found | None:
    """What an earlier stage left; none if files of it are missing, so that it must be made again."""
    try:
        return load_stage(attempt.app, attempt.batch, asset, kind, attempt.comparison)
    except MissingFiles as error:
        log.warning("%s is being made again: %s", asset, error)
        return None


def _stage(attempt: Attempt) -> StagedSources:
    inputs = kept_inputs(attempt.app, attempt.batch)
    return _materialize(attempt, "staged_sources", lambda folder: stage_sources(attempt.comparison, inputs, folder))


def _refuse_one_file_twice(attempt: Attempt) -> None:
    """A file agrees with itself, and the result would say that all is well."""

    def identity(side: Side, original: KeptOriginal) -> tuple[object, ...]:
        origin = origin_of(attempt.batch, side)
        if isinstance(origin, Query):
            return origin.connection, origin.query
        return getattr(origin, "connection", None), original.path or original.name, original.sha256

    originals = originals_of(attempt.batch)
    if len({identity(*each) for each in originals.items()}) == 1:
        raise Refused(
            f"both sides were given {originals['left'].name}, with the same content. "
            "Give each side its own. If these really are two files, rename one."
        )


def _content(attempt: Attempt) -> str:
    hashes = {side: original.sha256 for side, original in originals_of(attempt.batch).items()}
    return digest([attempt.comparison.written(), attempt.batch.window, hashes])


def _duplicate_of(attempt: Attempt) -> str | None:
    with attempt.caller.read() as session:
        result = session.get(RunResult, attempt.result_id) if attempt.result_id else None
        if not result or result.trigger not in _AUTOMATIC:
            return None
        same = RunResult.automation_id == result.automation_id, RunResult.content == _content(attempt)
        earlier = attempt.caller.find(session, RunResult, *same, RunResult.status == Status.SUCCESS)
        return earlier.id if earlier else None


def _descriptor(attempt: Attempt, result: RunResult, location: str) -> GeneratedOutput:
    resolved = attempt.resolved
    return GeneratedOutput(
        tenant=result.tenant,
        run_result_id=result.id,
        batch_id=result.batch_id,
        saved_run_id=result.saved_run_id,
        saved_run_name=resolved.saved_run.title,
        definition_id=resolved.definition_id,
        rule_set_id=resolved.rule_set_id,
        comparison=resolved.comparison.written(),
        status=result.status,
        summary=result.summary,
        files={
            side: {name: asdict(original)[name] for name in ("name", "size", "sha256")}
            for side, original in originals_of(attempt.batch).items()
        },
        location=location,
        created_by=result.requested_by,
    )

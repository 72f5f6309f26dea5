"""Page through the matches that an output's passes made, each with its records."""

from typing import Any

from darpan.access.caller import Caller
from darpan.errors import NotFound
from darpan.runs.outputs import open_output
from darpan.store.paging import Page, Paging
from darpan_spark.output.matches import span_of, with_records


def page(caller: Caller, output_id: str, paging: Paging, pass_id: str | None = None) -> Page[dict[str, Any]]:
    output = open_output(caller, output_id)
    if pass_id is not None and pass_id not in (each.id for each in output.result.summary.passes):
        raise NotFound(f'this result has no pass "{pass_id[:100]}".')
    span = span_of(output, pass_id)
    return Page(with_records(output, span[paging.offset :][: paging.size]), len(span), paging)

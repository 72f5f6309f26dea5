"""Write a suggestion as YAML, with comments that say what it rests on."""

import re
import sys
from collections.abc import Iterator
from typing import Any

import yaml

from darpan_spark.errors import counted
from darpan_spark.sides import SIDES
from darpan_spark.suggest.keys import Key
from darpan_spark.suggest.pairs import Pair
from darpan_spark.suggest.sample import Sample

_PLAIN = re.compile(r"(?!(?:true|false|null|yes|no|on|off)\Z)[a-z][\w.-]*", re.IGNORECASE)


def render(samples: tuple[Sample, Sample], key: Key, pairs: list[Pair]) -> str:
    left, right = samples
    stems = (re.sub(r"[^a-z0-9]+", "-", each.name.lower().partition(".")[0]).strip("-")[:30] for each in samples)
    lines = [
        f"# Suggested from {counted(left.rows, 'record')} of {_yaml(left.name)} "
        f"and {right.rows:,} of {_yaml(right.name)}.",
        "# These are guesses: check the key and each rule before you rely on a result.",
        f"id: {_yaml('-'.join(filter(None, stems)) or 'comparison')}",
        "",
        f"# Under this key they share {counted(key.shared, 'compare ID')}.",
        *(line for side in (0, 1) for line in _source(side, samples[side], key, pairs)),
        "",
        *_rules(pairs, grouped=any(_sums(side, key, pairs) for side in (0, 1))),
    ]
    used = {c for part in key.parts for c in part.columns} | {c for p in pairs for c in (p.left, p.right)}
    for side, sample in zip(SIDES, samples, strict=True):
        if rest := [column.name for column in sample.columns if column not in used]:
            lines.append(f"# Not compared on the {side}: {_yaml(rest)}")
    return "\n".join(lines) + "\n"


def _source(side: int, sample: Sample, key: Key, pairs: list[Pair]) -> Iterator[str]:
    named = [(part.columns[side].name, part.normalizer) for part in key.parts]
    fields = [{"field": name, "normalizer": normalizer} if normalizer else name for name, normalizer in named]
    yield f"{SIDES[side]}:"
    for name, value in ({"label": sample.name} | sample.settings | {"key": fields}).items():
        yield f"  {name}: {_yaml(value)}"
    if "date_format" not in sample.settings and sample.date_formats:
        yield "  # Its dates could be read either way. Pick one:"
        yield from (f"  # date_format: {_yaml(each)}" for each in sample.date_formats)
    if sums := _sums(side, key, pairs):
        yield "  # Several records share a key, and these fields add up to the other side's."
        yield f"  group: {_yaml({'sum': sums})}"
    elif key.repeats[side]:
        yield f"  # The key is repeated in {counted(key.repeats[side], 'record')}. `group` rolls repeats up."


def _sums(side: int, key: Key, pairs: list[Pair]) -> list[str]:
    """The fields to add up on a side. Without any, grouping would only hide duplicates."""
    return [] if key.is_unique(side) else [(pair.left, pair.right)[side].name for pair in pairs if pair.adds_up]


def _rules(pairs: list[Pair], grouped: bool) -> Iterator[str]:
    if not pairs:
        yield "# No fields pair up, so only presence is compared. A rule looks like this:"
        yield "# rules: [{left: total, right: amount, as: number, tolerance: 0.01}]"
        return
    yield "# A rule also takes `tolerance` (0.01, 0.5%, 5s), `normalizer` (CASE_FOLD), `op` and `severity`."
    yield "rules:"
    for pair in pairs:
        left, right = pair.left.name, pair.right.name
        rule = {"field": left} if left == right else {"left": left, "right": right}
        # As numbers, the codes 007 and 7 would match, and a group's field that is not summed would be refused.
        no_amount = pair.left.is_named_as_id or pair.right.is_named_as_id or (grouped and not pair.adds_up)
        if pair.kind not in (None, "text") and not (pair.kind == "number" and no_amount):
            rule["as"] = str(pair.kind)
        yield f"  - {_yaml(rule)}{'' if pair.by_name else '  # paired by their values'}"


def _yaml(value: Any) -> str:
    """Spell a value on one line, so that it is safe in a comment too."""
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_yaml(name)}: {_yaml(member)}' for name, member in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    if not isinstance(value, str):
        return str(value).lower()
    if _PLAIN.fullmatch(value):
        return value
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=sys.maxsize).rstrip("\n")

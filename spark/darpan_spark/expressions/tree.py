"""An expression that passed the allow-list, with the type of every part."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from darpan_spark.sides import Side

Type = Literal["text", "number", "timestamp", "boolean", "null"]


@dataclass(frozen=True)
class Node:
    op: str
    type: Type
    args: tuple["Node", ...] = ()
    value: Any = None  # a literal, a field's name, or the text of a `number()` or `timestamp()` call
    side: Side | None = None

    def find(self, *ops: str) -> Iterator["Node"]:
        if self.op in ops:
            yield self
        for arg in self.args:
            yield from arg.find(*ops)

    @property
    def depth(self) -> int:
        return 1 + max((arg.depth for arg in self.args), default=0)

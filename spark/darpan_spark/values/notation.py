"""How a side writes its values, and the normalizers that users can name. This needs no engine."""

from typing import Literal, Protocol

Normalizer = Literal["CASE_FOLD", "SHOPIFY_GID_TAIL", "STRIP_LEADING_ZEROS", "ALPHANUMERIC"]


class Notation(Protocol):
    @property
    def decimal(self) -> str: ...
    @property
    def date_format(self) -> str | None: ...
    @property
    def timezone(self) -> str: ...

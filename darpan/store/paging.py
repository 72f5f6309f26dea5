"""Pages of a listing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from sqlalchemy import Select, SQLColumnExpression, func, or_, select
from sqlalchemy.orm import Session

T = TypeVar("T")


@dataclass(frozen=True)
class Paging:
    index: int = 0
    size: int | None = None  # none for everything
    query: str = ""

    @property
    def offset(self) -> int:
        return self.index * (self.size or 0)


EVERYTHING = Paging()


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    total: int
    paging: Paging

    @property
    def count(self) -> int:
        """How many pages there are."""
        return -(-self.total // (self.paging.size or self.total or 1))


def page_of(
    session: Session,
    statement: Select[*tuple[Any, ...]],
    paging: Paging,
    searched: Sequence[SQLColumnExpression[Any]],
    view: Callable[..., T],
) -> Page[T]:
    """One page of a query, with `view` applied to each row. `paging.query` is looked for in `searched`."""
    if paging.query:
        statement = statement.where(or_(*(column.icontains(paging.query, autoescape=True) for column in searched)))
    total = session.scalar(select(func.count()).select_from(statement.order_by(None).subquery())) or 0
    rows = session.execute(statement.offset(paging.offset).limit(paging.size)).all()
    return Page([view(*row) for row in rows], total, paging)

"""The methods, by name. Dispatch, `rpc.discover`, the reference and the access test all read this."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar, get_type_hints

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from darpan.access.caller import Caller, Role
from darpan.store.paging import Page, Paging
from darpan_spark.model.documents import Document

RECONCILIATION = "facade.ReconciliationFacadeServices."
SETTINGS = "facade.SettingsFacadeServices."

Answer = dict[str, Any]
Id = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00]*$")]
T = TypeVar("T")
Handler = TypeVar("Handler", bound=Callable[[Caller, Any], Answer])


class Params(Document):
    model_config = ConfigDict(alias_generator=to_camel)


class ListParams(Params):
    page_index: int = Field(0, ge=0, le=10**9)
    page_size: int = Field(20, ge=1, le=200)
    query: Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$")] | None = Field(
        None, description="Text to look for"
    )

    @property
    def paging(self) -> Paging:
        return Paging(self.page_index, self.page_size, (self.query or "").strip())


@dataclass(frozen=True)
class Method:
    name: str
    role: Role  # for the reference. Services do the checking, and a test holds the two together.
    params: type[Params]
    call: Callable[[Caller, Any], Answer]

    @property
    def description(self) -> str:
        return " ".join((inspect.getdoc(self.call) or "").split())


METHODS: dict[str, Method] = {}


def method(name: str, role: Role, facade: str = RECONCILIATION) -> Callable[[Handler], Handler]:
    def register(call: Handler) -> Handler:
        METHODS[facade + name] = Method(facade + name, role, get_type_hints(call)["params"], call)
        return call

    return register


def paged(name: str, page: Page[T], shape: Callable[[T], Any]) -> Answer:
    position = {"pageIndex": page.paging.index, "pageSize": page.paging.size}
    return {
        name: [shape(each) for each in page.items],
        "pagination": {**position, "totalCount": page.total, "pageCount": page.count},
    }

import pyarrow as pa
import pytest

_POOLS = []  # a pool must outlive every buffer that it gave out


@pytest.fixture
def largest_allocation():
    """The most bytes that Arrow has held at once during the test."""
    usual = pa.default_memory_pool()
    _POOLS.append(pa.proxy_memory_pool(usual))
    pa.set_memory_pool(_POOLS[-1])
    yield _POOLS[-1].max_memory
    pa.set_memory_pool(usual)

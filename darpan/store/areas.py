"""Darpan's own folders in the storage, which may hold other people's too."""

from pathlib import Path

from darpan.settings import Settings
from darpan.store.private import is_for_a_group, is_private, private_folder, restrict

SHARED_SCRATCH = ".scratch"


def prepare_area(settings: Settings, name: str) -> None:
    """See that other users cannot enter a tenant's folder, or the shared scratch folder, once it is written to."""
    if root := _open_root(settings):
        root.mkdir(0o700, parents=True, exist_ok=True)
        if not is_private(root):
            private_folder(root / name)


def restrict_areas(settings: Settings, tenants: list[str]) -> None:
    """Close those that exist, also in the home's `data`, which may date from before `storage_url` was set."""
    home = settings.home / "data"
    former = home if str(home) != settings.storage.path else None
    for root in filter(None, (_open_root(settings), former)):
        for name in (*tenants, SHARED_SCRATCH):
            restrict(root / name)


def _open_root(settings: Settings) -> Path | None:
    """The storage's folder, unless a bucket's policy or a cluster's group already says who may read it."""
    storage = settings.storage
    if storage.protocol or (settings.storage_url and is_for_a_group(Path(storage.path))):
        return None
    return Path(storage.path)

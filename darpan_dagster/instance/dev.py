"""Make Dagster's own commands, such as `dagster dev`, use Darpan's instance and guard its UI."""

import sys
from functools import partial
from typing import Any

from dagster import DagsterInstance
from dagster._core.instance.ref import InstanceRef
from dagster._serdes import ConfigurableClassData

from darpan.app import App
from darpan_dagster.instance.home import instance_of, ui_secret


class DarpanInstance(DagsterInstance):
    """`dagster.yaml` names this class. Whatever else that file says gives way to Darpan's settings."""

    def __init__(self, **_: Any) -> None:
        app = App.open()
        own = instance_of(app)
        vars(self).update(vars(own))
        # Dagster passes the reference on to the processes that it starts, and its webserver must come here too.
        naming = ConfigurableClassData(__name__, type(self).__name__, "{}")
        self._ref = own.get_ref()._replace(custom_instance_class_data=naming)
        if cli := sys.modules.get("dagster_webserver.cli"):
            # Dagster has no setting for middleware, so its command gets another way to build the UI.
            vars(cli)["create_app_from_workspace_process_context"] = partial(_announced_ui, app)

    @classmethod
    def config_schema(cls) -> dict[str, Any]:
        return {}

    config_defaults = staticmethod(InstanceRef.config_defaults)


def _announced_ui(app: App, context: Any, *_: object, **__: object) -> object:
    from darpan_dagster.instance.ui import guarded_ui

    print(f"Dagster's UI needs its secret. Add this to its address: /?token={ui_secret(app)}", file=sys.stderr)
    return guarded_ui(app, context)

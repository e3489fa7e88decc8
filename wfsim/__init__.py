"""What a Claude Code dynamic workflow will cost, how long it will take, and whether it will finish.

>>> import wfsim
>>> wfsim.estimate(wfsim.load("audit")).usd.p50  # doctest: +SKIP

The names are those of `wfsim.api`. They load on first use, so that `wfsim --help` need not wait for NumPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wfsim.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        if name.startswith("__") and name != "__all__":
            raise AttributeError(name)
        api = import_module("wfsim.api")
        return api if name == "api" else getattr(api, name)

    def __dir__() -> list[str]:
        return list(import_module("wfsim.api").__all__)

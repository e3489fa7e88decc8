"""Loads the mod into QuickJS, so that its logic can be tested without the client."""

import json
import re
from functools import cache
from pathlib import Path

import pytest

from tests.paths import ROOT

quickjs = pytest.importorskip("quickjs")

IMPORT = re.compile(r"^import (?:\* as )?(\w+|\{[^}]*\}) from '\./(\w+)\.js'$", re.MULTILINE)
EXPORT = re.compile(r"^export ((?:async )?(?:function\*?|const) (\w+))", re.MULTILINE)
MOST_TIMERS = 200_000


@cache
def bundle():
    """Return the mod as one script, which puts each module's exports in `modules`."""
    parts = {}

    def add(name):
        source = (ROOT / "claude-plugin" / "mod" / f"{name}.js").read_text(encoding="utf-8")
        for _, imported in IMPORT.findall(source):
            if imported not in parts:
                add(imported)
        exports = ", ".join(export for _, export in EXPORT.findall(source))
        body = EXPORT.sub(r"\1", IMPORT.sub(r"const \1 = modules.\2;", source))
        parts[name] = f"modules.{name} = (() => {{\n{body}\nreturn {{ {exports} }}\n}})();"

    add("register")
    return "\n".join(["const modules = {};", *parts.values()])


def evaluate(module, code, **given):
    """Return the value of some code, or of the promise that it returns. It can use a module's exports."""
    context = quickjs.Context()
    context.eval(bundle())
    context.eval(f"Object.assign(globalThis, modules.{module}, {json.dumps(given)}); 0")
    context.eval(f"(async () => {{ {code} }})().then(value => {{ globalThis.value = [value ?? null] }}); 0")
    while context.execute_pending_job():
        pass
    return json.loads(context.eval("JSON.stringify(value)"))[0]


def play(session):
    """Return what was seen of a session that js/client.js plays through the whole mod."""
    context = quickjs.Context()
    context.eval(bundle())
    context.eval((Path(__file__).parent / "js" / "client.js").read_text(encoding="utf-8"))
    context.eval(f"play({{ ...modules.register, ...modules.session }}, {json.dumps(session)}); 0")
    advance = context.get("advance")
    for _ in range(MOST_TIMERS):
        while context.execute_pending_job():
            pass
        if not advance():
            break
    seen = json.loads(context.eval("JSON.stringify(world.seen ?? { error: 'It never ended.' })"))
    assert "error" not in seen, seen["error"]
    return seen

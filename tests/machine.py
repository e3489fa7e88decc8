"""A scratch computer with Claude Code's files on it, for the fixture `machine`."""

import json
import os

import wfsim
from wfsim.claude.settings import read_claude_settings
from wfsim.claude.settings_rules import RULES, Variable
from wfsim.model.settings import Settings


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def script(body, name="job"):
    return f"export const meta = {{ name: '{name}', description: 'd' }}\n{body}\n"


class Machine:
    """It has 10 CPUs, one repository, and no setting made yet."""

    def __init__(self, root, home, monkeypatch):
        self.root = root
        self.project = root / "project"
        self.home = home
        self.setenv = monkeypatch.setenv
        self.paths = {
            "managed": root / "managed/managed-settings.json",
            "local": self.project / ".claude/settings.local.json",
            "project": self.project / ".claude/settings.json",
            "user": home / ".claude/settings.json",
            "global": home / ".claude/.claude.json",
        }
        for folder in (self.project / ".git", self.project / ".claude", home / ".claude"):
            folder.mkdir(parents=True, exist_ok=True)
        for places in RULES.values():
            for place in places:
                if isinstance(place, Variable):
                    monkeypatch.delenv(place.name, raising=False)
        monkeypatch.setenv("WFSIM_MANAGED_SETTINGS", str(self.paths["managed"]))
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(10), raising=False)
        monkeypatch.setattr("wfsim.claude.folders.SYSTEM_ROOT", root / "system")
        monkeypatch.chdir(self.project)

    def write(self, layer, **keys):
        put(self.paths[layer], json.dumps(keys))

    def export(self, **variables):
        for name, value in variables.items():
            self.setenv(name, value)

    def define(self, name, *lines, folder=None, file=None, body="Answer."):
        """Write an agent's file, into the project's folder unless another is given."""
        text = "\n".join(["---", f"name: {name}", "description: d", *lines, "---", body])
        return put((folder or self.project) / ".claude/agents" / (file or f"{name}.md"), text)

    def install(self, name, files, **entry):
        """Install a plugin from the marketplace `shop`, switch it on, and return its folder."""
        plugins = self.home / ".claude/plugins"
        folder = plugins / "cache/shop" / name / "1.0.0"
        for path, text in files.items():
            put(folder / path, text)
        installs = [{"installPath": str(folder), **entry}]
        put(plugins / "installed_plugins.json", json.dumps({"plugins": {f"{name}@shop": installs}}))
        self.write("user", enabledPlugins={f"{name}@shop": True})
        return folder

    def settings(self, cwd=None, model=None):
        return Settings.model_validate(read_claude_settings(cwd or self.project, model=model).settings)

    def said(self, key):
        """Return the value and the source that a report gives for a setting."""
        [assumption] = [own for own in read_claude_settings(self.project).sources if own.key == key]
        return assumption.value, assumption.source

    def estimate(self, *agents):
        settings = read_claude_settings(self.project).settings
        return wfsim.estimate(wfsim.loads(json.dumps({"settings": settings, "steps": agents})), trials=1)

    def load(self, *calls, values=None):
        """Load a script with one `agent()` for each of these options. Its stages are `a`, `b` and so on."""
        lines = [
            f"await agent('Review it', {json.dumps({'label': label, **options})})"
            for label, options in zip("abcdefghijklmnop", calls, strict=False)
        ]
        return wfsim.load(put(self.project / "job.js", script("\n".join(lines))), values)

    def models(self, *calls):
        return [model.id.removeprefix("claude-") for model in self.load(*calls).models]

"""How long the hook keeps a launch waiting, beside importing wfsim's libraries: python benchmarks/hook_speed.py"""

from __future__ import annotations

import json
import os
import resource
import subprocess
import sys
from statistics import median
from tempfile import TemporaryDirectory

RUNS = 7
LIBRARIES = "import numpy, simpy, pydantic, typer, yaml, genai_prices"
SCRIPT = """export const meta = { name: 'audit-routes', description: 'Audit each route, and check each finding' }
const list = (key, items) => ({ type: 'object', properties: { [key]: { type: 'array', items } }, required: [key] })
const FINDING = { type: 'object', properties: { title: { type: 'string' }, line: { type: 'number' } } }
const VERDICT = { type: 'object', properties: { real: { type: 'boolean' } }, required: ['real'] }
const { files } = await agent('List the route files', { label: 'discover', schema: list('files', { type: 'string' }) })
const checked = await pipeline(files,
  file => agent(`Audit ${file}`, { label: `audit:${file}`, schema: list('findings', FINDING) }),
  audit => parallel(audit.findings.map(finding => () =>
    agent(`Try to refute: ${finding.title}`, { label: `verify:${finding.title}`, schema: VERDICT }))))
return await agent(`Write the report: ${JSON.stringify(checked)}`, { label: 'report' })
"""


def cpu_s(arguments: list[str], stdin: bytes, env: dict[str, str]) -> tuple[float, bytes]:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run([sys.executable, *arguments], input=stdin, env=env, capture_output=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, done.stdout


def main() -> None:
    with TemporaryDirectory() as folder:
        empty = {"CLAUDE_CONFIG_DIR": folder, "WFSIM_MANAGED_SETTINGS": f"{folder}/none.json"}
        env = {**os.environ, **empty, "OPENBLAS_NUM_THREADS": "1"}
        event = json.dumps(
            {"tool_name": "Workflow", "cwd": folder, "tool_input": {"script": SCRIPT}}
        ).encode()
        runs = [
            (cpu_s(["-c", LIBRARIES], b"", env), cpu_s(["-m", "wfsim", "hook"], event, env))
            for _ in range(RUNS)
        ]
    libraries_s, hook_s = (median(seconds for seconds, _ in column) for column in zip(*runs, strict=True))
    print(json.loads(runs[0][1][1])["systemMessage"])
    print(f"CPU time: libraries {libraries_s:.2f} s, hook {hook_s:.2f} s, ratio {hook_s / libraries_s:.1f}")


if __name__ == "__main__":
    main()

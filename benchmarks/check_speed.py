"""Times `wfsim check` on a repository of 50 workflows, as a ratio to one `wfsim estimate` in the same run.

    python -m benchmarks.check_speed [--workflows N] [--files N] [--repeats N]

No two workflows are alike. They take turns among five shapes, and one estimate is the mean of the first five. Each
figure is the least CPU time of the repeats, workers included, so more cores do not flatter it.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.history_speed import WFSIM, cpu_s

LIST = "const list = key => ({ type: 'object', properties: { [key]: { type: 'array', items: { type: 'string' } } } })"
SHAPES = [
    "await parallel(Array.from({ length: SIZE }, (_, i) => () => agent(`Review part ${i}`, { label: `review:${i}` })))",
    """const { files } = await agent('List the files in src/partSIZE/*.ts', { label: 'list', schema: list('files') })
await pipeline(files, file => agent(`Audit ${file}`, { label: `audit:${file}` }))""",
    """const { files } = await agent('List the routes', { label: 'discover', schema: list('files') })
await pipeline(files.slice(0, SIZE),
  file => agent(`Audit ${file}`, { label: `audit:${file}`, schema: list('findings') }),
  audit => parallel(audit.findings.map(finding => () => agent(`Refute ${finding}`, { label: 'verify' }))))""",
    "await pipeline(args.files.slice(0, SIZE), file => agent(`Fix ${file}`, { label: `fix:${file}` }))",
    "await agent('Plan part SIZE', { label: 'plan' })\nawait workflow('job-0')",
]
LEAST_SIZE = 10
FOLDERS = 100


def write_repository(root, workflows, files):
    """Commit the workflows and some source files, then a setting, and then change one workflow."""
    for number in range(files):
        path = root / f"src/part{number % FOLDERS}/file{number}.ts"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"export const number = {number}\n")
    saved = root / ".claude/workflows"
    saved.mkdir(parents=True)
    for number in range(workflows):
        body = SHAPES[number % len(SHAPES)].replace("SIZE", str(LEAST_SIZE + number))
        meta = f"export const meta = {{ name: 'job-{number}', description: 'd' }}"
        (saved / f"job-{number}.js").write_text(f"{meta}\n{LIST}\n{body}\n")
    author = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com"]
    commit = [["add", "."], [*author, "commit", "-qm", "Change"]]
    for words in (["init", "-q"], *commit, ["tag", "every-one-differs"]):
        subprocess.run(["git", *words], cwd=root, check=True)
    (root / ".claude/settings.json").write_text('{"model": "opus"}')
    for words in commit:
        subprocess.run(["git", *words], cwd=root, check=True)
    with (saved / "job-1.js").open("a") as script:
        script.write("await agent('Summarise', { label: 'report' })\n")


def main():
    parser = argparse.ArgumentParser(description="Time wfsim check against one estimate.")
    parser.add_argument("--workflows", type=int, default=50)
    parser.add_argument("--files", type=int, default=2000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    estimates = {f"job-{number}": ["estimate", f"job-{number}"] for number in range(len(SHAPES))}
    checks = [
        ["check"],
        ["check", "--base", "HEAD", "--fail-rise", "50%"],
        ["check", "--fail-over", "100000"],
        ["check", "--base", "every-one-differs"],
    ]
    cases = estimates | {" ".join(words): words for words in checks}
    times_s = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HOME"] = scratch
        root = Path(scratch, "repository")
        write_repository(root, options.workflows, options.files)
        for _ in range(options.repeats):
            for name, words in cases.items():
                where = {"home": Path(scratch, "claude"), "data": Path(scratch, "data"), "cwd": root}
                times_s[name].append(cpu_s([*WFSIM, *words], **where))
    one_s = statistics.mean(min(times_s.pop(name)) for name in estimates)
    print(f"{'one estimate':<40}{one_s:>7.2f} s")
    for name, seconds in times_s.items():
        print(f"{name:<40}{min(seconds):>7.2f} s   ×{min(seconds) / one_s:.1f}")


if __name__ == "__main__":
    main()

"""`wfsim check` in scratch repositories. A scenario's agent costs a cent."""

import json
import os
import re
import shlex
import shutil

import pytest
import yaml

import wfsim
from tests.machine import put, script
from tests.paths import ROOT
from tests.repo.test_git import git, needs_git, needs_posix
from tests.workflows import CENT, scenario_text

pytestmark = needs_git

SWEEP = ".claude/workflows/sweep.js"
FILES = "{ type: 'object', properties: { files: { type: 'array', items: { type: 'string' } } } }"


def cents(count):
    return scenario_text(f"- {{agent: a, count: {count}}}", CENT, stagger=0)


def sweep(count, name="sweep", options=""):
    agent = f"agent(`Review part ${{i}}`, {{ label: `review:${{i}}`, {options} }})"
    return script(f"await parallel(Array.from({{ length: {count} }}, (_, i) => () => {agent}))", name)


class Repository:
    """Its first commit is `origin/main`."""

    def __init__(self, root, cli):
        self.root = root
        self.cli = cli

    def start(self, files):
        git(self.root, "init")
        self.commit(files)
        git(self.root, "update-ref", "refs/remotes/origin/main", "HEAD")

    def write(self, files):
        for path, text in files.items():
            if text is None:
                (self.root / path).unlink()
            else:
                put(self.root / path, text)

    def commit(self, files):
        self.write(files)
        git(self.root, "add", "--all")
        git(self.root, "commit", "--allow-empty", "-m", "Change")

    def check(self, *flags):
        return self.cli("check", "--trials", 32, *flags)

    def rows(self, *flags):
        finished = self.check("--json", *flags)
        assert finished.code in (0, 1), finished.err
        return {row["name"]: row for row in json.loads(finished.out)["workflows"]}

    def changes(self, *flags):
        return self.rows("--base", "origin/main", *flags)


@pytest.fixture
def repo(tmp_path, cli):
    return Repository(tmp_path, cli)


def faults(row):
    return [failure["code"] for failure in row["failures"]]


class TestTheManualsJob:
    @pytest.fixture
    def job(self, repo):
        """Runs the job's last step on a pull request that makes these changes."""
        page = (ROOT / "docs/guides/ci.md").read_text(encoding="utf-8")
        workflow = yaml.safe_load(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
        step = workflow["jobs"]["check"]["steps"][-1]["run"]
        _, *words = shlex.split(step.partition(">>")[0].replace("$BASE", "origin/main"))
        repo.start({SWEEP: sweep(10)})

        def run(changes):
            repo.commit(changes)
            return repo.cli(*words)

        return run

    def test_passes_an_unchanged_workflow(self, job):
        finished = job({"README.md": "Hello"})
        assert finished.code == 0
        assert "No change in cost" in finished.out

    def test_fails_one_that_doubles(self, job):
        finished = job({SWEEP: sweep(20)})
        assert finished.code == 1
        assert re.search(r"sweep: .*\+\d+%, which is over the --fail-rise limit of 50%", finished.err)

    def test_fails_one_that_cannot_run(self, job):
        finished = job({SWEEP: sweep(10) + "await agent("})
        assert finished.code == 1
        assert SWEEP in finished.err


class TestWhatIsFound:
    def test_saved_scripts_and_scenarios_and_no_other_tools_files(self, repo):
        repo.start(
            {
                SWEEP: sweep(2),
                "web/.claude/workflows/inner.js": sweep(2, "inner"),
                "plans/plan.yaml": cents(3),
                "azure-pipelines.yml": "steps:\n  - script: make\n",
                "drafts/draft.js": sweep(2, "draft"),
                ".gitignore": "ignored.yaml",
                "ignored.yaml": cents(1),
            }
        )
        assert set(repo.rows()) == {"sweep", "inner", "plan"}
        assert set(repo.rows("drafts", "plans/plan.yaml")) == {"draft", "plan"}

    def test_a_subfolder_checks_the_whole_repository(self, repo, monkeypatch):
        repo.start({"a.yaml": cents(3), "src/b.txt": ""})
        monkeypatch.chdir("src")
        assert repo.rows()["a"]["usd"]["p50"] == 0.03

    def test_a_folder_that_is_no_repository(self, repo):
        repo.write({"a.yaml": cents(3)})
        assert repo.rows()["a"]["usd"]["p50"] == 0.03

    def test_files_as_windows_saves_them(self, repo):
        repo.start({"a.yaml": "\ufeff" + cents(3).replace("\n", "\r\n")})
        (repo.root / "b.yaml").write_text(cents(4), encoding="utf-16")
        assert {name: row["usd"]["p50"] for name, row in repo.rows().items()} == {"a": 0.03, "b": 0.04}

    @needs_posix
    def test_a_link_to_a_script(self, repo):
        repo.write({"lib/sweep.js": sweep(2), ".claude/workflows/.keep": ""})
        (repo.root / SWEEP).symlink_to("../../lib/sweep.js")
        repo.start({})
        repo.commit({"lib/sweep.js": sweep(4)})
        assert repo.changes()["sweep"]["status"] == "changed"

    def test_sizes_come_from_expect(self, repo):
        body = f"""const {{ files }} = await agent('List the routes', {{ label: 'list', schema: {FILES} }})
await pipeline(files, file => agent(`Audit ${{file}}`, {{ label: 'audit' }}))"""
        repo.start({SWEEP: script(body).replace("'d'", "'d', expect: { files: 200 }")})
        assert repo.rows()["job"]["agents"]["p50"] == pytest.approx(201, rel=0.15)

    def test_a_script_that_needs_args_can_run(self, repo):
        body = "if (!args?.files?.length) throw new Error('No')\nawait pipeline(args.files, f => agent(`Fix ${f}`))"
        repo.start({SWEEP: script(body)})
        assert repo.check().code == 0


class TestLimits:
    def test_fail_over_judges_each(self, repo):
        repo.start({"small.yaml": cents(10), "large.yaml": cents(30)})
        rows = repo.rows("--fail-over", 0.2)
        assert [(name, faults(row)) for name, row in rows.items()] == [
            ("large", ["fail_over"]),
            ("small", []),
        ]
        assert repo.check("--fail-over", 0.2).code == 1
        assert repo.check("--fail-over", 0.31).code == 0

    @pytest.mark.parametrize(("count", "code"), [(10, 0), (30, 0), (31, 1)])
    def test_fail_rise_allows_its_limit_and_no_more(self, repo, count, code):
        repo.start({"job.yaml": cents(20)})
        repo.write({"job.yaml": cents(count)})
        assert repo.check("--base", "HEAD", "--fail-rise", "50%").code == code

    @pytest.mark.parametrize(
        "text",
        [
            script("await agent('Review it'"),
            script("await agent('Review it')\nundefinedName()"),
            script("await agent(`Review at ${Date.now()}`)"),
            script("await workflow('missing')"),
            "await agent('Review it')",
            "",
        ],
    )
    def test_what_cannot_run_fails_with_no_limit_and_spares_the_rest(self, repo, text):
        repo.start({SWEEP: text, "good.yaml": cents(1)})
        assert [faults(row) for row in repo.rows().values()] == [["cannot_run"], []]


class TestTheBase:
    def test_the_report_leads_with_the_change(self, repo):
        repo.start({"job.yaml": cents(250), "other.yaml": cents(900)})
        repo.commit({"job.yaml": cents(490)})
        assert repo.check("--base", "origin/main").out.startswith("job: $2.50 to $4.90, +96%\n")

    def test_each_status(self, repo):
        other = scenario_text("- {pipeline: 2, steps: [agent: x]}", {"requests": 2})
        repo.start(
            {"same.yaml": cents(1), "gone.yaml": other, "mended.yaml": cents(-1), "broken.yaml": cents(2)}
        )
        repo.commit({"gone.yaml": None, "mended.yaml": cents(1), "broken.yaml": "stepz: []", SWEEP: sweep(1)})
        assert {name: row["status"] for name, row in repo.changes().items()} == {
            "same": "unchanged",
            "gone": "deleted",
            "mended": "repaired",
            "broken": "broken",
            "sweep": "new",
        }

    def test_a_comment_changes_nothing(self, repo):
        repo.start({SWEEP: sweep(5)})
        repo.commit({SWEEP: sweep(5) + "// A comment\n"})
        assert repo.changes()["sweep"]["rise"] == 0

    def test_a_new_name_does_not_hide_a_rise(self, repo):
        repo.start({SWEEP: sweep(5)})
        repo.commit({SWEEP: None, ".claude/workflows/scan.js": sweep(15, "scan")})
        [row] = repo.changes("--fail-rise", "50%").values()
        assert (row["base_path"], faults(row)) == (SWEEP, ["fail_rise"])

    def test_later_changes_of_the_base_are_not_the_branchs(self, repo):
        repo.start({"job.yaml": cents(20)})
        repo.commit({"job.yaml": cents(5)})
        git(repo.root, "update-ref", "refs/remotes/origin/main", "HEAD")
        git(repo.root, "checkout", "HEAD~")
        assert repo.changes()["job"]["status"] == "unchanged"

    def test_files_that_a_glob_counts(self, repo):
        job = scenario_text(
            "- {pipeline: files, steps: [agent: a]}", CENT, {"files": "glob:src/*.ts"}, stagger=0
        )
        repo.start({"job.yaml": job, "src/a.ts": ""})
        repo.commit({"src/b.ts": "", "src/c.ts": ""})
        assert repo.changes()["job"]["rise"] == pytest.approx(2)

    @pytest.mark.parametrize("call", ["'sweep'", f"{{ scriptPath: '{SWEEP}' }}"])
    def test_a_workflow_that_it_calls(self, repo, call):
        repo.start(
            {SWEEP: sweep(4), ".claude/workflows/outer.js": script(f"await workflow({call})", "outer")}
        )
        repo.write({SWEEP: sweep(16)})
        assert repo.changes()["outer"]["rise"] > 1

    @pytest.mark.parametrize(
        ("path", "text"),
        [
            (".claude/settings.json", '{"model": "MODEL"}'),
            (".claude/agents/judge.md", "---\nname: judge\ndescription: d\nmodel: MODEL\n---\nJudge."),
        ],
    )
    def test_the_model_that_another_file_sets(self, repo, path, text):
        options = "agentType: 'judge'" if "judge" in path else ""
        repo.start({SWEEP: sweep(4, options=options), path: text.replace("MODEL", "haiku")})
        repo.commit({path: text.replace("MODEL", "opus")})
        assert repo.changes()["sweep"]["rise"] > 0.5

    @pytest.mark.parametrize("path", ["CLAUDE.md", "notes/imported.md", ".claude/rules/style.md"])
    def test_instructions_that_grow(self, repo, path):
        repo.start({SWEEP: sweep(4), "CLAUDE.md": "See @notes/imported.md"})
        repo.commit({path: "Be brief. " * 40_000})  # 160k tokens, over twice a usual agent's mean context
        assert repo.changes()["sweep"]["rise"] > 0.5


def test_nothing_of_this_machine_has_a_say(repo, scratch_home, monkeypatch):
    repo.start({SWEEP: sweep(40)})
    first = repo.check("--json").out
    put(scratch_home / ".claude/settings.json", '{"model": "haiku"}')
    put(scratch_home / "managed-settings.json", '{"effortLevel": "low"}')
    put(scratch_home / ".claude/CLAUDE.md", "Be brief. " * 1000)
    put(repo.root / ".claude/settings.local.json", '{"model": "sonnet"}')
    monkeypatch.setenv("CLAUDE_CODE_SUBAGENT_MODEL", "haiku")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(1), raising=False)
    assert repo.check("--json").out == first
    assert not (scratch_home / "wfsim-data").exists()


def test_another_clone_with_other_line_ends_gives_the_same(repo, tmp_path_factory):
    body = f"""const {{ files }} = await agent('List src/*.ts', {{ label: 'list', schema: {FILES} }})
await pipeline(files, file => agent(`Audit ${{file}}`, {{ label: 'audit' }}))"""
    repo.start({SWEEP: script(body), "src/a.ts": "a\n" * 50_000})
    clone = tmp_path_factory.mktemp("clone")
    git(repo.root, "clone", "-c", "core.autocrlf=true", ".", str(clone))
    assert wfsim.check(clone, trials=32).to_json() == repo.check("--json").json


@needs_posix
def test_no_filter_of_the_repository_runs(repo):
    repo.start({"job.yaml": cents(1), ".gitattributes": "*.yaml filter=mark"})
    git(repo.root, "config", "filter.mark.clean", "touch ran; cat")
    git(repo.root, "config", "filter.mark.required", "true")
    repo.write({"job.yaml": cents(2)})
    assert repo.changes()["job"]["rise"] == 1
    assert not (repo.root / "ran").exists()


def test_a_name_stays_text_in_markdown(repo):
    repo.start({SWEEP: sweep(1, "@team <b>|x")})
    printed = repo.check("--markdown").out
    assert "@team" in printed
    assert "<b>" not in re.sub(r"`[^`]*`", "", printed)
    assert not re.search(r"(?<!\\)\|x", printed)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--fail-rise", "50%"], "Add `--base"),
        (["--base", "HEAD", "--fail-rise", "50"], "not a percentage"),
        (["--base", "nowhere"], "no commit `nowhere`"),
        (["--base", ""], "this is empty"),
        (["--fail-over", "40%"], "give dollars"),
        (["--fail-over", "0"], "--fail-over"),
        (["--set", "nothing=1"], "nothing"),
        (["missing"], "no such file"),
        (["src"], "no script or scenario"),
        (["--json", "--markdown"], "Drop one"),
    ],
)
def test_bad_input_is_no_failed_check(repo, flags, words):
    repo.start({"job.yaml": cents(1), "src/a.ts": ""})
    finished = repo.check(*flags)
    assert (finished.code, finished.out) == (2, "")
    assert words in finished.err


def test_no_workflow_is_no_pass(repo):
    repo.start({"README.md": ""})
    assert repo.check().code == 2


def test_a_repository_that_git_cannot_read(repo):
    repo.start({"job.yaml": cents(1)})
    shutil.rmtree(repo.root / ".git/refs")
    finished = repo.check()
    assert finished.code == 2
    assert "cannot read this repository" in finished.err

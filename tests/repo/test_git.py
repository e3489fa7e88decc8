"""The files of a project are those that git lists, and asking git runs nothing of the project's."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.repo.test_counting import make
from wfsim.model.errors import BadValueError
from wfsim.repo.folder import Folder
from wfsim.repo.git import GitError, run_git

needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")
needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs a Unix system's files")


def git(folder, *args):
    name = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *name, *args], cwd=folder, check=True, capture_output=True)


def checkout(root, names, ignore=""):
    """Make a repository in which nothing is tracked yet."""
    make(root, names)
    git(root, "init")
    (root / ".gitignore").write_bytes(ignore.encode())
    return root


def commit(root):
    git(root, "add", "--force", ".")
    git(root, "commit", "-m", "All")


def files(folder, pattern="**/*.ts"):
    return Folder(folder).count(pattern).files


@needs_git
class TestIgnoredFiles:
    @pytest.mark.parametrize(
        ("ignore", "kept"),
        [
            ("", 4),
            ("\ufeff# built\r\ndata/\r\n", 2),
            ("*\n!*/\n!*.ts\n", 4),
            ("data/**\n!data/keep.ts\n", 3),
            ("Icon\r\r\n", 4),
            ("[[:digit:]].ts\n", 3),
        ],
    )
    def test_rules_hold_as_in_git(self, tmp_path, ignore, kept):
        checkout(tmp_path, ["a.ts", "src/Icon/b.ts", "data/keep.ts", "data/1.ts"], ignore)
        assert files(tmp_path) == kept

    def test_rules_from_above_hold_in_a_subfolder(self, tmp_path):
        checkout(tmp_path, ["a.ts", "pkg/src/b.ts", "pkg/src/gen/c.ts"], "gen/\n")
        (tmp_path / "pkg" / ".gitignore").write_text("!src/\n")
        assert files(tmp_path / "pkg") == 1
        assert files(tmp_path / "pkg", "../**/*.ts") == 2

    def test_the_user_s_own_rules_and_config_hold(self, tmp_path, scratch_home, monkeypatch):
        monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
        make(scratch_home, [".config/git/ignore"], "deps/\n")
        checkout(tmp_path, ["a.ts", "deps/b.ts", "Build/c.ts", "private.ts"], "build/\n")
        make(tmp_path, [".git/info/exclude"], "private.ts\n")
        git(tmp_path, "config", "core.ignoreCase", "true")
        assert files(tmp_path) == 1

    def test_a_tracked_file_counts_whatever_the_rules_but_only_if_it_is_there(self, tmp_path):
        commit(checkout(tmp_path, ["a.ts", "gone.ts", "gen/b.ts", "far/c.ts"], "gen/\n"))
        (tmp_path / "gone.ts").unlink()
        assert files(tmp_path) == 3
        git(tmp_path, "sparse-checkout", "set", "gen")
        assert files(tmp_path) == 2

    @pytest.mark.parametrize("pattern", ["dist/*.ts", "dist", "**/b.ts"])
    def test_a_pattern_for_ignored_files_alone_is_told_so(self, tmp_path, pattern):
        checkout(tmp_path, ["a.ts", "dist/b.ts"], "dist/\n")
        with pytest.raises(BadValueError, match=r"no file that `\.gitignore` lets through"):
            files(tmp_path, pattern)

    def test_odd_names_count(self, tmp_path):
        names = ["-a b.ts", "é/файл.ts", "[id]/it's.ts"]
        if os.name == "posix":
            names += ["two\nlines.ts", ':(top)"\\.ts']
        checkout(tmp_path, names)
        assert files(tmp_path) == len(names)
        assert files(tmp_path, "é/*.ts") == files(tmp_path, "[id]/*.ts") == 1

    def test_only_matches_count_towards_the_limit(self, tmp_path, monkeypatch):
        monkeypatch.setattr("wfsim.repo.folder.MOST_ENTRIES", 2)
        checkout(tmp_path, ["a.ts", "b.md", "c.md", "d.md"])
        assert files(tmp_path) == 1
        with pytest.raises(BadValueError, match="more than 2 files"):
            files(tmp_path, "*.md")


@needs_git
class TestOtherCheckouts:
    def test_a_worktree_counts_only_from_inside(self, tmp_path):
        commit(checkout(tmp_path, ["src/a.ts", "src/b.ts"]))
        git(tmp_path, "worktree", "add", ".claude/worktrees/one")
        worktree = tmp_path / ".claude/worktrees/one"
        make(worktree, ["src/new.ts", "src/private.ts"])
        make(tmp_path, [".git/info/exclude"], "private.ts\n")
        assert files(tmp_path) == 2
        assert files(worktree) == files(worktree / "src") == 3

    def test_a_submodule_or_a_clone_counts_only_where_a_pattern_starts_in_it(self, tmp_path):
        commit(checkout(tmp_path / "sub", ["b.ts", "c.ts"]))
        commit(checkout(tmp_path, ["a.ts"]))
        checkout(tmp_path / "clone", ["d.ts", "e.ts", "f.ts"])
        assert [files(tmp_path, pattern) for pattern in ("**/*.ts", "sub/*.ts", "clone/*.ts")] == [1, 2, 3]

    def test_a_folder_of_projects_counts_each_by_its_own_rules(self, tmp_path):
        checkout(tmp_path / "one", ["a.ts", "gen/b.ts"], "gen/\n")
        checkout(tmp_path / "two", ["gen/c.ts", "out/d.ts"], "out/\n")
        make(tmp_path, ["loose/e.ts"])
        assert files(tmp_path) == 3
        assert files(tmp_path / "one", "../two/**/*.ts") == 1

    def test_a_git_hook_s_repository_is_not_taken_for_the_project(self, tmp_path, monkeypatch):
        checkout(tmp_path, ["src/a.ts", "src/gen/b.ts"], "/src/gen/\n")
        monkeypatch.setenv("GIT_DIR", str(tmp_path / ".git"))
        assert files(tmp_path, "src/**/*.ts") == 1


@needs_git
class TestWithoutARepository:
    def test_a_download_keeps_its_rules_and_is_left_as_it_was(self, tmp_path):
        make(tmp_path, ["src/a.ts", "src/gen/b.ts"])
        (tmp_path / ".gitignore").write_text("/src/gen/\n")
        assert files(tmp_path) == files(tmp_path, "src/**/*.ts") == 1
        assert sorted(path.name for path in tmp_path.iterdir()) == [".gitignore", "src"]

    def test_someone_else_s_repository_keeps_its_rules(self, tmp_path, monkeypatch):
        checkout(tmp_path, ["src/a.ts", "src/gen/b.ts"], "/src/gen/\n")
        monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
        monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        with pytest.raises(GitError, match=r"safe\.directory"):
            run_git(tmp_path, "ls-files")
        assert Folder(tmp_path / "src").count("**/*.ts").source == "files matching **/*.ts"
        assert files(tmp_path / "src") == 1


def test_without_git_every_file_counts_and_the_source_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert make(tmp_path, ["a.ts", "gen/b.ts", ".git/c.ts"]).count("**/*.ts").files == 2
    assert Folder(tmp_path).count("*.ts").source == "files matching *.ts, ignored ones too, for lack of git"


def program(path):
    """Write a program that leaves a mark when it runs, and return the mark's path."""
    mark = path.with_name("ran")
    make(path.parent, [path.name], f"#!/bin/sh\n: > '{mark}'\n")
    path.chmod(0o755)
    return mark


@pytest.mark.parametrize("folder", ["", "node_modules/.bin"])
def test_a_git_in_the_project_is_not_found(tmp_path, monkeypatch, folder):
    for name in ("git", "git.exe", "git.cmd"):
        program(tmp_path / folder / name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.pathsep.join(["", ".", folder, str(tmp_path / folder)]))
    with pytest.raises(GitError, match="not installed"):
        run_git(tmp_path, "version")


@needs_posix
def test_a_git_below_home_is_found_from_home(scratch_home, monkeypatch):
    mark = program(scratch_home / "bin" / "git")
    monkeypatch.setenv("PATH", str(scratch_home / "bin"))
    run_git(scratch_home, "version")
    assert mark.exists()


@needs_git
@needs_posix
def test_the_repository_s_monitor_does_not_run(tmp_path):
    commit(checkout(tmp_path, ["a.ts"]))
    mark = program(tmp_path / "monitor")
    git(tmp_path, "config", "core.fsmonitor", str(tmp_path / "monitor"))
    assert files(tmp_path) == 1
    assert not mark.exists()
    git(tmp_path, "ls-files", "-co")
    assert mark.exists()


@needs_git
@needs_posix
def test_a_partial_clone_fetches_nothing(tmp_path):
    checkout(tmp_path, ["a.ts"])
    mark = program(tmp_path / "sender")
    git(tmp_path, "remote", "add", "origin", str(tmp_path))
    git(tmp_path, "config", "remote.origin.promisor", "true")
    git(tmp_path, "config", "remote.origin.uploadpack", str(tmp_path / "sender"))
    with pytest.raises(GitError):
        run_git(tmp_path, "cat-file", "blob", "1" * 40)
    assert not mark.exists()


@pytest.mark.skipif(not Path("/usr/bin/git").exists(), reason="needs a git where a Mac has its stub")
def test_a_mac_without_developer_tools_has_no_git(tmp_path, monkeypatch):
    started = []

    def run(command, **_):
        started.append(command[0])
        return subprocess.CompletedProcess(command, returncode=2)

    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(subprocess, "run", run)
    monkeypatch.setenv("PATH", "/usr/bin")
    with pytest.raises(GitError, match="not installed"):
        run_git(tmp_path, "version")
    assert started == ["/usr/bin/xcode-select"]

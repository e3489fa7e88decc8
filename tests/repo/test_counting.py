"""Which files a pattern matches. `test_git.py` has those that git leaves out."""

import os

import pytest

from wfsim.model.errors import BadValueError
from wfsim.repo.folder import Folder

TREE = ["a.ts", "src/b.ts", "src/c.tsx", "src/deep/d.ts", "src/deep/e.md", "app/[id]/f.ts", ".github/g.yml"]


def make(root, names, content="x" * 400):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
    return Folder(root)


@pytest.mark.parametrize(
    ("pattern", "files"),
    [
        ("*.ts", 1),
        ("**/*.ts", 4),
        ("src/**/*.ts", 2),
        ("./src/**/*.ts", 2),
        ("src\\**\\*.ts", 2),
        ("src/*", 2),
        ("src/**/*.{ts,tsx}", 3),
        ("{src,app}/**/*.ts", 3),
        ("src/{*.{ts, tsx},deep/*.md}", 3),
        ("**/deep/**", 2),
        ("**/d*", 1),
        ("*/*/?.ts", 2),
        ("src", 4),
        ("src/", 4),
        ("src/b.ts", 1),
        ("app/[id]/*.ts", 1),
        ("**/*.yml", 1),
        (".", 7),
    ],
)
def test_a_pattern_matches_as_in_a_shell(tmp_path, pattern, files):
    assert make(tmp_path, TREE).count(pattern).files == files


def test_a_pattern_may_start_elsewhere(tmp_path):
    make(tmp_path, TREE)
    assert Folder(tmp_path / "app").count("../src/*.ts").files == 1
    assert Folder(tmp_path / "app").count(f"{tmp_path}/src/**/*.ts").files == 2


def test_no_match_is_an_error_that_says_why(tmp_path):
    with pytest.raises(BadValueError, match=r"matches no file\. Patterns start from the current folder"):
        make(tmp_path, TREE).count("*.py")


@pytest.mark.parametrize("pattern", ["", "x" * 5000, "y" * 900, "a\0b", "{a,b}" * 100, "~nosuchuser/*", "["])
def test_a_hopeless_pattern_is_refused(tmp_path, pattern):
    with pytest.raises(BadValueError):
        make(tmp_path, TREE).count(pattern)


def test_a_search_gives_up_at_its_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("wfsim.repo.folder.MOST_ENTRIES", 5)
    with pytest.raises(BadValueError, match="more than 5 files"):
        make(tmp_path, TREE).count("**")


def test_a_file_that_several_patterns_match_counts_once(tmp_path):
    folder = make(tmp_path, TREE)
    assert folder.look_for(["src/**/*.ts", "**/*.ts", "src/*.tsx", "lib/**"]).files == 5
    assert folder.look_for(["lib/**"]) is None


@pytest.mark.skipif(os.name != "posix", reason="links and pipes")
def test_links_and_pipes_do_no_harm(tmp_path):
    folder = make(tmp_path, ["a.py"])
    (tmp_path / "again").symlink_to(tmp_path)
    (tmp_path / "gone.py").symlink_to("nowhere")
    (tmp_path / "loop.py").symlink_to("loop.py")
    os.mkfifo(tmp_path / "pipe.py")
    os.mkfifo(tmp_path / ".gitignore")
    assert folder.count("**/*.py").files == 1


def test_a_file_takes_a_token_for_four_bytes_unless_it_is_binary_or_huge(tmp_path):
    (tmp_path / "text").write_text("x" * 40_000)
    (tmp_path / "picture").write_bytes(b"\x89PNG\0\0\0\0" * 10_000)
    (tmp_path / "log").write_text("x" * 2_000_000)
    assert Folder(tmp_path).count("*").tokens_each == (10_000 + 0 + 200_000) / 3

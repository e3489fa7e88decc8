"""What a user installs, as a digest. `python -m tests.release` raises the version and records the digest for it."""

import hashlib
import re

from tests.paths import DATA, ROOT

RECORD = DATA / "release.txt"
SHIPPED = ("wfsim", "scenarios", "claude-plugin")
SUFFIXES = {"", ".css", ".html", ".js", ".json", ".md", ".ps1", ".py", ".yaml"}
HAVE_THE_VERSION = ("wfsim/model/release.py", "claude-plugin/.claude-plugin/plugin.json")


def shipped_files():
    """Return the files that reach a user, without what editors and the client leave among them."""
    paths = [path for folder in SHIPPED for path in (ROOT / folder).rglob("*") if path.is_file()]
    names = [path.relative_to(ROOT).as_posix() for path in paths if path.suffix in SUFFIXES]
    is_left_behind = re.compile(r"/\.(?!claude-plugin/plugin\.json)|/tsconfig\.json").search
    return sorted(["pyproject.toml", *(name for name in names if not is_left_behind(name))])


def digest():
    summary = hashlib.sha256()
    for name in shipped_files():
        summary.update(name.encode())
        summary.update((ROOT / name).read_bytes().replace(b"\r\n", b"\n"))
    return summary.hexdigest()[:16]


def current_version():
    return re.search(r"\d+\.\d+\.\d+", (ROOT / HAVE_THE_VERSION[0]).read_text())[0]


def main():
    """Record the current files. If their version is the recorded one, raise its last number first."""
    recorded_version, recorded_digest = RECORD.read_text().split()
    version = current_version()
    if version == recorded_version and digest() != recorded_digest:
        major, minor, patch = version.split(".")
        version = f"{major}.{minor}.{int(patch) + 1}"
        for name in HAVE_THE_VERSION:
            path = ROOT / name
            path.write_text(path.read_text().replace(f'"{recorded_version}"', f'"{version}"'))
    RECORD.write_text(f"{version} {digest()}\n")
    print(version)


if __name__ == "__main__":
    main()

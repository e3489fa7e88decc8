"""Claude Code updates a plugin only when its version changes, so a fix reaches nobody without a new one."""

from tests import release


def test_what_users_install_has_not_changed_under_the_same_version():
    recorded = release.RECORD.read_text().split()
    assert [release.current_version(), release.digest()] == recorded, "Run `python -m tests.release`."


def test_the_digest_covers_the_plugin_the_package_and_their_data():
    files = release.shipped_files()
    expected = ["claude-plugin/mod/register.js", "claude-plugin/scripts/run", "wfsim/cli/hook.py"]
    assert {*expected, "claude-plugin/scripts/run.ps1", "scenarios/audit.yaml"} <= set(files)

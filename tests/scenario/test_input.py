"""Scenarios as people save and type them: the clean file's result, or a message with the cause."""

import codecs
import json

import jsonschema
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import wfsim
from wfsim.model.errors import BadValueError
from wfsim.model.inputs import Assumption
from wfsim.model.quantity import Unit, parse_quantity
from wfsim.model.workflow import Session
from wfsim.scenario.bundled import bundled
from wfsim.scenario.document import Document
from wfsim.scenario.reading import read_scenario

CLEAN = """\
name: example
inputs:
  files: 4
settings:
  model: claude-opus-5-5
  cache_ttl: 5m
steps:
  - agent: worker
    count: files
    usage:
      requests: 3
      prefix_tokens: 10k
      prompt_tokens: 2k
      output_tokens: 500
      tool_result_tokens: 1500
      first_response: 1s
      request_time: 10s
"""
# 34k written at $5, 134k read at $0.20 and 6k output at $20 a million.
USD = 0.17 + 0.0268 + 0.12
ANCHORS = """\
x-small: &small {requests: 3, prefix_tokens: 10k, prompt_tokens: 2k, output_tokens: 9}
settings: {model: claude-opus-5-5}
steps:
  - parallel:
      - &first
        agent: a
        usage: {<<: *small, output_tokens: 500, tool_result_tokens: 1500, first_response: 1, request_time: 10}
      - {<<: *first, agent: b, count: 3}
"""
SAVED = {
    "clean": CLEAN.encode(),
    "windows line ends": CLEAN.replace("\n", "\r\n").encode(),
    "old mac line ends": CLEAN.replace("\n", "\r").encode(),
    "byte-order mark": codecs.BOM_UTF8 + CLEAN.encode(),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    "accents": CLEAN.replace("worker", "vérifier").replace("files", "données").encode(),
    "accents composed one way and the other": CLEAN.replace("files:", "é:")
    .replace("files", "e\u0301")
    .encode(),
    "other scripts": CLEAN.replace("worker", "審査").replace("files", "файлы").encode(),
    "upper case": CLEAN.upper().encode(),
    "one reference in another case": CLEAN.replace("count: files", "Count: Files").encode(),
    "camel case and hyphens": CLEAN.replace("prefix_t", "prefixT")
    .replace("request_time", "request-time")
    .encode(),
    "quoted numbers": CLEAN.replace(": 4", ': "4"').replace(": 500", ": '500'").encode(),
    "thousands": CLEAN.replace("10k", "10,000").replace("2k", "2 000").replace("1500", "1_500").encode(),
    "spelt units": CLEAN.replace("10s", "10 seconds")
    .replace("1s", "1000ms")
    .replace("2k", "2K tokens")
    .encode(),
    "a model as it is spoken": CLEAN.replace("claude-opus-5-5", "Opus 5.5").encode(),
    "document marks and comments": f"# mine\n---\n{CLEAN}...\n".encode(),
    "trailing blanks, no last line end": CLEAN.replace("\n", "  \n").rstrip().encode(),
    "an empty section": CLEAN.replace("name: example", "description:").encode(),
    "json": json.dumps(yaml.safe_load(CLEAN), indent="\t").encode(),
    "anchors": ANCHORS.encode(),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_as_saved_gives_the_clean_result(cli, tmp_path, content):
    path = tmp_path / "my folder" / "a scénario.YML"
    path.parent.mkdir()
    path.write_bytes(content)
    estimate = cli("estimate", path, "--json").json
    assert (estimate["usd"]["p50"], estimate["seconds"]["p50"]) == pytest.approx((USD, 31))


AGENT = "inputs: {files: 3}\nsteps:\n  - agent: a\n"
MISTAKES = [
    # The text, then the line, a word of the message, and the corrected line.
    (AGENT + "    cuont: 3", 4, "cuont", "count: 3"),
    (AGENT + "    count: 10-40", 4, "range", "count: 10 to 40"),
    (AGENT + "    count: 40 to 10", 4, "low end", "count: 10 to 40"),
    (AGENT + "    count: 10 to 40k", 4, "could start", "count: 10k to 40k"),
    (AGENT + "    count: [10, 40]", 4, "10 to 40", None),
    (AGENT + "    count: {{files}}", 4, "braces", "count: files"),
    (AGENT + "    count: ${files}", 4, "marks", "count: files"),
    (AGENT + "    count: file", 4, "Did you mean", "count: files"),
    (AGENT + "    count:", 4, "no value", None),
    (AGENT + "    count: 2.5", 4, "whole number", None),
    (AGENT + "    count: 1.000", 4, "thousands or decimals", "count: 1000"),
    (AGENT + "    count: -3", 4, "negative", None),
    (AGENT + "    count: .nan", 4, "whole number", None),
    (AGENT + "    count: .inf", 4, "whole number", None),
    (AGENT + "    count: 1e400", 4, "too large", None),
    (AGENT + "    count: 3\n    count: 4", 5, "also on line 4", None),
    (AGENT + "    count: 3\n    Count: 4", 5, "duplicate", None),
    (AGENT + "    parallel: 20", 4, "count", "count: 20"),
    (AGENT + "    chance: 30", 4, "share", "chance: 30%"),
    (AGENT + "    chance: 0,5", 4, "decimal comma", "chance: 0.5"),
    (AGENT + "    usage: {prompt_tokens: 20,000}", 4, "comma", "usage: {prompt_tokens: 20000}"),
    (AGENT + "    returns: {findings: 0,5}", 4, "comma", "returns: {findings: 0.5}"),
    (AGENT + "    usage:\n      request_time: 1,500", 5, "thousands or decimals", None),
    (AGENT + "    usage: {requests:3}", 4, "space", "usage: {requests: 3}"),
    (AGENT + "    requests: 3", 4, "usage", None),
    (AGENT + "    model: opsu", 4, "unknown model", "model: opus"),
    (AGENT + "    role: reviewer", 4, "unknown role", "role: review"),
    (AGENT + "    reads: [b]\n  - agent: b", 4, "no result yet", None),
    (AGENT + "\tcount: 3", 4, "tabs", None),
    (AGENT + "   count: 3", 4, "indentation", None),
    (AGENT + "    usage: {requests: 3", 4, "not closed", None),
    (AGENT + "  - agent: a", 4, "another agent", "- agent: a2"),
    (AGENT + "  - parallel: 20\n    steps: [agent: b]", 4, "branches", "- pipeline: 20"),
    (AGENT + "  - for_each: files\n    steps: [agent: b]", 4, "for_each", "- pipeline: files"),
    (AGENT + "  - pipeline: 3", 4, "`steps` is missing", None),
    (AGENT + "  - repeat: 3\n    until_dry: 2\n    steps: [agent: b]", 5, "returns a list", None),
    (AGENT + "settings:\n  concurrency: 257", 5, "1 to 256", "concurrency: 256"),
    (AGENT + "settings:\n  concurrency: 0", 5, "1 to 256", "concurrency: 1"),
    (AGENT + "model: opus", 4, "under `settings`", None),
    (AGENT + "---\n" + AGENT, 5, "one scenario", None),
    ("inputs:\n  files: 10-40\nsteps: [{agent: a, count: files}]", 2, "range", "files: 10 to 40"),
    (f"```yaml\n{AGENT}```", 1, "Markdown fence", None),
    (f"name:\xa0mine\n{AGENT}", 1, "no-break space", None),
    (
        "description: Review: it's big # why\n" + AGENT,
        1,
        "in quotes",
        "description: 'Review: it''s big' # why",
    ),
    ("name: [WIP] audit\n" + AGENT, 1, "in quotes", "name: '[WIP] audit'"),
    ("name: a\n  description: fine\n" + AGENT, 2, "indentation", None),
    ('description: "C:\\Users\\me"\n' + AGENT, 1, "backslash", None),
    (AGENT + "  - agent: b, role: review", 4, "a line of its own", None),
    (AGENT + "    count: glob: src/*.ts", 4, "right after", "count: glob:src/*.ts"),
    (AGENT + "    count: **/*.ts", 4, "right after", "count: glob:**/*.ts"),
    (AGENT + "    count: src/**/*.ts", 4, "count files", "count: glob:src/**/*.ts"),
    (AGENT + "    count: {glob: }", 4, "put a pattern", None),
    (AGENT + "    count: files * 3", 4, "To multiply", None),
    (AGENT + "    count: about 20", 4, "not a number", "count: 20"),
    (AGENT + "    count: between 10 and 20", 4, "not a number", "count: 10 to 20"),
    (AGENT + "    when: 30%", 4, "called `chance`", "chance: 30%"),
    (AGENT + "    batch_size: 5", 4, "called `per_agent`", "per_agent: 5"),
    (AGENT + "    prompt: Review it", 4, "comment", None),
    (AGENT + "    retries: 2", 4, "`repeat`", None),
    (AGENT + "    max_turns: 5", 4, "usage: {requests: ...}", None),
    (AGENT + "    returns: findings", 4, "{findings: 3}", None),
    (AGENT + "  - stop:", 4, "no value", None),
    (AGENT + "  - pipeline: 3\n    model: haiku\n    steps: [agent: b]", 5, "belongs on an agent", None),
    (AGENT + "settings:\n  cap_usd: 0", 5, "more than 0", None),
    (AGENT + "settings:\n  compact_window: 50k", 5, "100,000 to 1,000,000", "compact_window: 100000"),
    (AGENT + "settings:\n  available_models: sonnet", 5, "[a, b]", None),
    (AGENT + "settings:\n  cap_usd: 40%\n  usage_limit: {usd_per_percent: some}", 6, "not dollars", None),
    (
        AGENT + "    agent_type: cheap\nsettings:\n  agent_types:\n    cheap: {model: hiaku}",
        7,
        "unknown model",
        "cheap: {model: haiku}",
    ),
    ("inputs:\n  files: [a.ts, b.ts, c.ts]\nsteps: [{agent: a, count: files}]", 2, "how many: `3`", None),
    ("", 1, "empty", None),
    ("steps: []", 1, "empty", None),
    ("steps: " + "[" * 5000, 1, "nested", None),
    ("steps: " + "[" * 200 + "]" * 200, 1, "nested", None),
]


@pytest.mark.parametrize(("text", "line", "word", "corrected"), MISTAKES, ids=range(len(MISTAKES)))
def test_a_mistake_gets_its_line_and_remedy(cli, tmp_path, text, line, word, corrected):
    (tmp_path / "s.yaml").write_text(text, encoding="utf-8")
    finished = cli("estimate", "s.yaml")
    assert (finished.code, finished.out) == (2, "")
    assert finished.err.startswith(f"s.yaml:{line}: ")
    assert finished.err.count("s.yaml:") == 1
    assert word in finished.err
    assert (f"write:  {corrected}\n" in finished.err) if corrected else ("write: " not in finished.err)


def test_every_mistake_is_reported_at_once():
    with pytest.raises(wfsim.InputError) as raised:
        wfsim.loads(
            "settings: {concurrency: 300}\nsteps:\n  - {agent: a, cuont: 3}\n  - {agent: b, chance: 7}"
        )
    found = [(problem.line, problem.key) for problem in raised.value.problems]
    assert found == [(1, "settings.concurrency"), (3, "steps[0].cuont"), (4, "steps[1].chance")]


@pytest.mark.parametrize(("written", "lifetime"), [("1 hour", "1h"), ("1hr", "1h"), ("5 minutes", "5m")])
def test_a_cache_lifetime_may_be_spelt_out(written, lifetime):
    assert wfsim.loads(f"settings: {{cache_ttl: {written}}}\n{AGENT}").cache_ttls == (lifetime,)


def test_a_setting_with_no_value_leaves_that_of_the_session():
    source = Assumption("prices", "half", "managed-settings.json")
    session = Session({"prices": {"multiplier": 0.5}}, (source,))
    document = Document("s.yaml", f"settings:\n  Prices:\n{AGENT}".encode())
    scenario = read_scenario(document, "s.yaml", session=session)
    assert scenario.settings.prices.multiplier == 0.5
    assert source in scenario.assumptions


def test_another_encoding_is_named(cli, tmp_path):
    (tmp_path / "s.yaml").write_bytes("steps:\n  - agent: vérifier\n".encode("cp1252"))
    finished = cli("estimate", "s.yaml")
    assert finished.code == 2
    assert "s.yaml:2" in finished.err
    assert "Save it as UTF-8" in finished.err


def test_aliases_that_multiply_are_refused_before_they_expand():
    levels = "\n".join(f"x-{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(30))
    with pytest.raises(wfsim.InputError, match="at most 100,000 values"):
        wfsim.loads(f"x-0: &a0 [1]\n{levels}\nsteps: [agent: a]")


def test_aliases_cannot_nest_past_the_limit_or_hold_themselves():
    chain = "\n".join(f"x-{n + 1}: &a{n + 1} [*a{n}]" for n in range(150))
    with pytest.raises(wfsim.InputError, match="nested"):
        wfsim.loads(f"x-0: &a0 [1]\n{chain}\nsteps: [agent: a]")
    with pytest.raises(wfsim.InputError, match="has no `&loop`"):
        wfsim.loads("steps: &loop [{repeat: 2, steps: *loop}]")


def test_the_deepest_scenario_allowed_runs():
    steps = "[agent: a]"
    for level in range(48):
        steps = f"[{{{'repeat' if level % 2 else 'pipeline'}: 1, steps: {steps}}}]"
    assert [agent.id for agent in wfsim.trace(wfsim.loads(f"steps: {steps}")).agents] == ["a" + ":0" * 48]


def test_a_file_over_the_size_limit_is_refused():
    with pytest.raises(wfsim.InputError, match="at most 1,000,000 bytes"):
        wfsim.loads("steps: [agent: a]\n" + "#" * 1_000_000)


@pytest.mark.parametrize(
    ("text", "unit", "low", "high"),
    [
        ("1.5M", Unit.TOKENS, 1_500_000, 1_500_000),
        ("5m", Unit.TOKENS, 5_000_000, 5_000_000),
        ("5m", Unit.SECONDS, 300, 300),
        ("1h30m", Unit.SECONDS, 5400, 5400),
        ("1h31", Unit.SECONDS, 5460, 5460),
        ("2m 30s", Unit.SECONDS, 150, 150),
        ("90", Unit.SECONDS, 90, 90),
        ("30 to 90s", Unit.SECONDS, 30, 90),
        ("20 to 30%", Unit.SHARE, 0.2, 0.3),
        ("500 to 2k", Unit.TOKENS, 500, 2000),
        ("10 to 40k tokens", Unit.TOKENS, 10_000, 40_000),
        ("500 to 2k tokens", Unit.TOKENS, 500, 2000),
        ("$1,000", Unit.USD, 1000, 1000),
        ("$1,250.50", Unit.USD, 1250.5, 1250.5),
        ("1e3", Unit.COUNT, 1000, 1000),
        ("1e-3", Unit.SHARE, 0.001, 0.001),
        ("010", Unit.COUNT, 10, 10),
    ],
)
def test_a_quantity_is_read_by_its_unit(text, unit, low, high):
    quantity = parse_quantity(text, unit)
    assert (quantity.low, quantity.high) == pytest.approx((low, high))


@settings(max_examples=500)
@given(st.text("0123456789 .,-_%$kMmshe+to٣²'") | st.text(max_size=8), st.sampled_from(Unit))
def test_any_text_is_a_quantity_or_a_clear_error(text, unit):
    try:
        quantity = parse_quantity(text, unit)
    except BadValueError as error:
        assert str(error)
    else:
        assert 0 <= quantity.low <= quantity.high <= 1e9
        again = parse_quantity(str(quantity), unit)
        assert (again.low, again.high) == pytest.approx((quantity.low, quantity.high))


PIECES = st.sampled_from(
    [
        *"{}[],:&*!|>#'\"\n\t-",
        "",
        "  ",
        "0",
        "-1",
        "1e9",
        "4097",
        "0 to 1",
        "100%",
        "null",
        "no findings",
        "files",
        "<<",
    ]
)


@settings(max_examples=300)
@given(st.sampled_from([*(path.read_text() for path in bundled().values()), CLEAN, ANCHORS]), st.data())
def test_any_edit_of_a_scenario_gives_a_result_or_a_clear_error(text, data):
    words = (
        "\n".join(line.split("#")[0].rstrip() for line in text.splitlines()).replace("\n", " \n").split(" ")
    )
    places = st.sampled_from([place for place, word in enumerate(words) if word.strip()])
    for place, piece in data.draw(
        st.lists(st.tuples(places, PIECES | st.text(max_size=3)), min_size=1, max_size=2)
    ):
        words[place] = piece
    try:
        estimate = wfsim.estimate(wfsim.loads(" ".join(words)), trials=2, advice=False)
    except wfsim.InputError as error:
        assert all(problem.file and problem.message for problem in error.problems)
    else:
        assert json.loads(json.dumps(estimate.to_json(), allow_nan=False))["usd"]["p10"] >= 0


@pytest.mark.parametrize("name", bundled())
def test_the_schema_accepts_the_bundled_scenarios(name):
    assert jsonschema.Draft202012Validator(wfsim.schema()).is_valid(
        yaml.safe_load(bundled()[name].read_text())
    )


@pytest.mark.parametrize(
    "text", ["steps: [{agent: a, cuont: 3}]", "steps: [{agent: a, role: chef}]", "name: x"]
)
def test_the_schema_rejects_what_wfsim_does(text):
    assert not jsonschema.Draft202012Validator(wfsim.schema()).is_valid(yaml.safe_load(text))

"""What the plugin costs on a real client: CPU in a session with no workflow, and wall time in a large run.

    python -m benchmarks.plugin_overhead PATH/TO/claude [--slots 16] [--requests 2] [--rounds 3]

A client with the plugin and a cap runs beside one with neither.

With no workflow, Claude streams answers of 2,000 pieces. An answer's CPU is that of a session of 41, less that
of a session of one, over 40. What is left of the short session is the fixed cost.

The run has 200 agents with one-second requests. It is timed from Claude's Workflow call to the run's end, or
under `-p` to the client's exit, so the price and the bill count. In a second run an agent lists the
200 items, so that the fan-out waits at a checkpoint. It needs Linux and the `test` extra.
"""

import argparse
import statistics
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.client.cases import FINISHED, Agents, Seen, Session
from tests.client.conftest import REAL_WFSIM, copy_of_plugin, new_client
from tests.client.terminal import See
from tests.client.workflows import audit, auditors, fan_out, launch

AGENTS = 200
ANSWERS = 40
CAP = {"WFSIM_CAP_USD": "100000"}


def play(program: Path, session: Session, *, has_plugin: bool) -> Seen:
    """Return what was seen of a session in a new client."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        client = new_client(program, Path(folder) / "client")
        if has_plugin:
            client.flags = ["--plugin-dir", str(copy_of_plugin(Path(folder)))]
            client.put_on_path("wfsim", REAL_WFSIM)
        client.run(Session([]))  # a user's session has checked its wfsim long before a launch
        return client.run(session)


def side_by_side(program: Path, session: Session) -> tuple[Seen, Seen]:
    """Return a session without the plugin and with it. The two run at once, so they meet the same load."""
    with ThreadPoolExecutor(2) as threads:
        plain = threads.submit(play, program, session, has_plugin=False)
        plugged = threads.submit(play, program, session, has_plugin=True)
    return plain.result(), plugged.result()


def idle_cpu_ratios(program: Path) -> tuple[float, float]:
    """Return the CPU with the plugin over that without: of a streamed answer, and of a session with just one."""
    read = {"name": "Read", "input": {"file_path": "notes.txt"}}
    short = side_by_side(program, Session([], main_pieces=2000, env=CAP))
    long = side_by_side(program, Session([], first_calls=[read] * ANSWERS, main_pieces=2000, env=CAP))
    plain_s, plugged_s = (more.cpu_s - one.cpu_s for one, more in zip(short, long, strict=True))
    return plugged_s / plain_s, short[1].cpu_s / short[0].cpu_s


def wall_s(seen: Seen, session: Session) -> float:
    """Return the seconds from the Workflow call to the end."""
    [launched] = seen.launched
    if launched.record["status"] != "completed":
        raise RuntimeError(f"the run ended as {launched.record['status']}")
    if session.keys is None:
        return seen.ended_s - launched.began_s
    ended_s = (launched.record["startTime"] + launched.record["durationMs"]) / 1000
    return ended_s - launched.began_s


def fan_out_wait_s(seen: Seen) -> float:
    """Return the seconds from the last request of the agent that lists, to the first of an agent after the pilot."""
    listed_s = max(request.at_s for request in seen.requests if request.agent.startswith("d"))
    firsts_s = [
        request.at_s for request in seen.requests if request.agent.startswith("a") and not request.turn
    ]
    return firsts_s[3] - listed_s


def time_ratio(program: Path, session: Session) -> float:
    """Return a run's time with the plugin over its time without."""
    plain, plugged = side_by_side(program, session)
    return wall_s(plugged, session) / wall_s(plain, session)


def show(name: str, ratios: Sequence[float]) -> None:
    """Print the median of some ratios, and each of them."""
    each = ", ".join(f"{ratio:.3f}" for ratio in ratios)
    print(f"{name}: ×{statistics.median(ratios):.3f} ({each})", flush=True)


def main() -> None:
    """Print the ratios with no workflow, and then those of the run under `-p` and at a terminal."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("client", type=Path)
    parser.add_argument("--slots", type=int, default=16)
    parser.add_argument("--requests", type=int, default=2, help="of each agent")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    of_answer, of_session = zip(
        *(idle_cpu_ratios(options.client) for _ in range(options.rounds)), strict=True
    )
    show("no workflow, CPU of a streamed answer", of_answer)
    show("no workflow, CPU of a whole session of one answer", of_session)

    for mode, keys in {"-p": None, "terminal": [See(FINISHED, patience_s=900)]}.items():
        session = Session(
            [launch(fan_out(AGENTS))],
            agents={"a": Agents(requests=options.requests, seconds=1)},
            slots=options.slots,
            env=CAP,
            keys=keys,
        )
        show(mode, [time_ratio(options.client, session) for _ in range(options.rounds)])

    listed = Session([launch(audit())], auditors(AGENTS, seconds=1), slots=options.slots, env=CAP)
    pairs = [side_by_side(options.client, listed) for _ in range(options.rounds)]
    show(
        "-p with a checkpoint", [wall_s(plugged, listed) / wall_s(plain, listed) for plain, plugged in pairs]
    )
    waits_s = [fan_out_wait_s(plugged) - fan_out_wait_s(plain) for plain, plugged in pairs]
    print(f"the fan-out waited {statistics.median(waits_s):.2f} s longer, for requests of 1 s")


if __name__ == "__main__":
    main()

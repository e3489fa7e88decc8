"""One 1,000-agent trial on one core: wfsim against plain SimPy doing the same job.

    python -m benchmarks.plain_simpy

The plain version is what one would write first: a process per agent, a Resource for the slots, and a
timeout per request, which it prices as it goes. It makes as many requests as wfsim's trials do.
"""

import math
import random
import resource
import sys
import time

import simpy

import wfsim

FILES, VOTES, SLOTS = 250, 3, 16
SCENARIO = f"""
steps:
  - pipeline: {FILES}
    steps:
      - {{agent: audit, role: review, model: sonnet}}
      - {{agent: verify, role: verify, count: {VOTES}}}
"""
RATES = {"audit": (2.5e-6, 0.1e-6, 10e-6), "verify": (5e-6, 0.2e-6, 20e-6)}
PREFIX_TOKENS, STAGGER_S, TTL_S = 8000, 5, 300


def plain_trial(seed, mean_requests):
    rng, env = random.Random(seed), simpy.Environment()
    slots, leaders, used_at, bill = simpy.Resource(env, SLOTS), {}, {}, []

    def agent(stage):
        write_rate, read_rate, output_rate = RATES[stage]
        with slots.request() as slot:
            yield slot
            if stage not in leaders:
                leaders[stage] = env.timeout(2)
            elif not leaders[stage].processed:
                yield leaders[stage] | env.timeout(STAGGER_S)
            cached = PREFIX_TOKENS if env.now - used_at.get(stage, -math.inf) < TTL_S else 0
            context = PREFIX_TOKENS + 14_000
            for _ in range(max(1, round(mean_requests * rng.lognormvariate(-0.06, 0.35)))):
                output = rng.lognormvariate(6.6, 0.5)
                used_at[stage] = env.now
                bill.append((context - cached) * write_rate + cached * read_rate + output * output_rate)
                yield env.timeout(5 + output / 70)
                cached, context = context, context + output + rng.lognormvariate(7.3, 0.7)

    def item():
        yield env.process(agent("audit"))
        yield env.all_of([env.process(agent("verify")) for _ in range(VOTES)])

    env.run(env.all_of([env.process(item()) for _ in range(FILES)]))
    return sum(bill), env.now


def cpu_s(work):
    started = time.process_time()
    work()
    return time.process_time() - started


def speedup(rounds=5):
    """The best of several interleaved rounds for each. wfsim's time is that of a whole estimate, per trial."""
    workflow = wfsim.loads(SCENARIO)
    traces = [wfsim.trace(workflow, trial=trial) for trial in range(100)]
    requests = sum(agent.requests for trace in traces for agent in trace.agents) / (100 * FILES * (1 + VOTES))
    del traces
    ours, plain = [], []
    for _ in range(rounds):
        ours.append(cpu_s(lambda: wfsim.estimate(workflow, trials=300, advice=False)) / 300)
        plain.append(cpu_s(lambda: [plain_trial(seed, requests) for seed in range(10)]) / 10)
    return min(plain) / min(ours), min(ours), requests


if __name__ == "__main__":
    ratio, trial_s, requests = speedup()
    print(
        f"1,000 agents, {requests:.0f} requests each: x{ratio:.1f} plain SimPy ({trial_s * 1e3:.1f} ms a trial)"
    )
    if len(sys.argv) > 1:
        wfsim.estimate(wfsim.loads(SCENARIO), trials=int(sys.argv[1]))
        print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")

"""Ledgers written out by hand, priced as Opus ($4 input, $5 written, $0.20 read, $20 output) or as twice that."""

from dataclasses import dataclass, field, replace
from math import nan

import numpy as np

from tests.workflows import cents
from wfsim.model.ledger import Agents, Ledger, Requests, State, Status
from wfsim.model.prices import TokenRates
from wfsim.model.run import RealAttempt, Run

PLAIN = 0
DOUBLE = 1


@dataclass
class Request:
    input: float = 0
    written: float = 0
    written_1h: float = 0
    read: float = 0
    output: float = 0
    at_s: float = 0
    tariff: int = PLAIN

    @property
    def tokens(self):
        return self.input, self.written, self.written_1h, self.read, self.output


@dataclass
class Agent:
    requests: list = field(default_factory=list)
    stage: int = 0
    state: State = State.COMPLETED
    times_s: tuple = (0, nan, nan, nan)
    """Queued, started, first request, ended."""
    prefix_read: bool = False


def tariffs():
    [opus] = cents("- agent: a").tariffs[:1]
    return (
        replace(opus, model="plain", rates=TokenRates(4, 5, 8, 0.2, 20)),
        replace(opus, model="double", rates=TokenRates(8, 10, 16, 0.4, 40)),
    )


def ledger_of(*agents, stages=("a", "b", "c")):
    requests = [request for agent in agents for request in agent.requests]
    queued_s, started_s, first_request_s, ended_s = np.array([agent.times_s for agent in agents], float).T
    request_s = np.array([request.at_s for request in requests], float)
    return Ledger(
        stages=stages,
        tariffs=tariffs(),
        ids=[f"{stages[agent.stage]}:{place}" for place, agent in enumerate(agents)].copy,
        status=np.array([Status.COMPLETED]),
        seconds=np.array([100.0]),
        agents=Agents(
            row=np.zeros(len(agents), int),
            call=np.arange(len(agents)),
            stage=np.array([agent.stage for agent in agents]),
            state=np.array([agent.state for agent in agents]),
            queued_s=queued_s,
            started_s=started_s,
            first_request_s=first_request_s,
            ended_s=ended_s,
            prefix_read=np.array([agent.prefix_read for agent in agents]),
            requests=np.array([len(agent.requests) for agent in agents]),
        ),
        billed=Requests(
            tariff=np.array([request.tariff for request in requests], int),
            start_s=request_s,
            end_s=request_s,
            tokens=np.array([request.tokens for request in requests], float).reshape(-1, 5).T,
        ),
    )


def run_of(*agents):
    return Run(
        id="wf_1", name="run", ledger=ledger_of(*agents), calls=(), attempts=(RealAttempt(),) * len(agents)
    )

"""An Alarm must order processes as SimPy's own timeouts do, ties included."""

from functools import partial

import simpy
from hypothesis import given
from hypothesis import strategies as st

from wfsim.runtime.slots import Alarm


def wakings(waits_of_each, new_waiter):
    env = simpy.Environment()
    seen = []

    def process(number, waits):
        wait = new_waiter(env)
        for seconds in waits:
            yield wait(seconds)
            seen.append((env.now, number))

    for number, waits in enumerate(waits_of_each):
        env.process(process(number, waits))
    env.run()
    return seen


@given(st.lists(st.lists(st.integers(0, 3), max_size=6), max_size=4))
def test_an_alarm_wakes_as_a_timeout_does(waits_of_each):
    with_timeouts = wakings(waits_of_each, lambda env: partial(simpy.Timeout, env))
    assert wakings(waits_of_each, lambda env: Alarm(env).after) == with_timeouts

// Holding a run's requests: when one must wait, and how a hook can wait for as long as it takes.
//
// A hook has ten seconds of its own, and waiting on a promise or on `$.clock` uses them up. One that overruns is
// skipped, so its request goes out, and after two the client unloads the mod. But a hook's clock stands still during a
// call to the client. So it asks the client a question that another hook of this mod answers after a short nap.

import { isRequesting } from './agents.js'
import { MARGIN, isReached } from './caps.js'
import { readJournal } from './files.js'
import { hasRoomFor, needsRoom, principalOf } from './room.js'
import { capsOf, session, wakeAgents } from './session.js'

const NAP_MS = 2000
const POLL_MS = 50
const LAST_OF_BUDGET_MS = 3000
const DEFAULT_STALL_MS = 600_000
const QUIET_JOURNAL_MS = 10_000
const DEAREST_RESPONSE_USD = 20
const SIGN_OF_LIFE = { kind: 'thinking', index: 0, text: '' }

/** Tell whether a run may send nothing at all: a cap is used up, or it is being stopped. */
export function isBarred(run) {
  if (run.hasEnded) return false
  return run.isStopped || Boolean(run.decision?.isStopping) || capsOf(run.tally).some(isReached)
}

/** Return the dollars that a run's tightest cap leaves. */
function leftUsd(run) {
  return Math.min(...capsOf(run.tally).map(cap => cap.leftUsd))
}

function mustWait(agent) {
  const { run } = agent
  if (run.hasEnded) return false
  if (isBarred(run)) return true
  const usd = leftUsd(run)
  // A window that is probably full is not known to be. One request at a time goes, and reports how full it is.
  if (usd <= MARGIN && isRequesting(run)) return true
  const principal = principalOf(agent)
  if (!needsRoom(principal)) return false
  if (run.decision && !principal.hasStarted && !principal.isPilot) return true
  return !hasRoomFor(principal, Math.max(0, usd))
}

/**
 * Wait until an agent may send its next request, and count that as in flight. Yields chunks for `turn.step`.
 *
 * The client restarts an agent that streams nothing for its stall window, and its work is lost. So a held agent
 * streams an empty thought now and then, which is neither recorded nor sent.
 */
export async function* holdStep($, agent, next) {
  const principal = principalOf(agent)
  let isAdmitted = false
  // The look and the count are one step, or several agents would take the same room.
  const tryToAdmit = () => {
    if (!isAdmitted && (next.signal.aborted || !mustWait(agent))) {
      isAdmitted = true
      agent.hasStarted = true
      principal.hasRoom = principal.isFragile
      agent.requests += 1
    }
    return isAdmitted
  }
  if (tryToAdmit()) return
  agent.holds += 1
  try {
    const beatMs = Math.min(NAP_MS, (await stallMs($)) / 4)
    while (!(await waitFor($, tryToAdmit, { mostMs: beatMs, next }))) yield SIGN_OF_LIFE
  } finally {
    agent.holds -= 1
  }
}

/** Wait while an agent's run is barred, before a side request such as a web search. Return whether it may go. */
export async function holdSideRequest($, agent, { mostMs = Infinity, next }) {
  await waitForOwnResponse($, agent, next)
  return holdWhile($, agent, () => isBarred(agent.run), { mostMs, next })
}

/**
 * Keep an agent in a tool call that has finished, while its run is barred and may yet go on.
 *
 * Its next request could be a compaction. The client would take a long wait there for a stall, and here it does not.
 * A stop lets the agent move on first, so that the tool's result is kept.
 */
export async function holdResult($, agent, next) {
  const { run } = agent
  await waitForOwnResponse($, agent, next)
  const isUndecided = () => isBarred(run) && !run.isStopped && !run.decision?.isStopping
  await holdWhile($, agent, isUndecided, { mostMs: Infinity, next })
}

/** A tool starts before the response that calls it is billed, and that response may use up the cap. */
function waitForOwnResponse($, agent, next) {
  const isKnown = () => agent.requests === 0 || leftUsd(agent.run) > DEAREST_RESPONSE_USD || next.signal.aborted
  return waitFor($, isKnown, { mostMs: Infinity, next })
}

async function holdWhile($, agent, mustStay, { mostMs, next }) {
  agent.holds += 1
  try {
    return await waitFor($, () => next.signal.aborted || !mustStay(), { mostMs, next })
  } finally {
    agent.holds -= 1
  }
}

/** Return how long the client lets an agent show no progress. */
export async function stallMs($) {
  return Number(await $.env.get('CLAUDE_ASYNC_AGENT_STALL_TIMEOUT_MS')) || DEFAULT_STALL_MS
}

/** Wait inside a hook until something is true, for at most so long. Return whether it is. */
export async function waitFor($, isTrue, { mostMs, next }) {
  for (let leftMs = mostMs; leftMs > 0 && !isTrue(); leftMs -= NAP_MS) {
    if (next.budget.remainingMs < LAST_OF_BUDGET_MS && next.budget.remainingMs < next.budget.ms / 2) {
      throw new Error('it could be held no longer')
    }
    let hasNapped = false
    const napped = nap($, Math.min(NAP_MS, leftMs)).finally(() => {
      hasNapped = true
    })
    while (!hasNapped && !isTrue()) await Promise.race([napped, session.change.promise])
  }
  return isTrue()
}

/** Return what a promise gives, at no cost to the time of the hook that waits for it. */
export async function awaitInHook($, promise, next) {
  let isSettled = false
  const settle = () => {
    isSettled = true
    wakeAgents()
  }
  promise.then(settle, settle)
  await waitFor($, () => isSettled || next.signal.aborted, { mostMs: Infinity, next })
  if (!isSettled) throw new Error('it was interrupted')
  return promise
}

async function nap($, ms) {
  const beganMs = Date.now()
  await $.tool.check({ tool: 'Workflow', input: { wfsim_nap_ms: ms } }).catch(() => {})
  // Where something else answered first, the wait comes out of the hook's own time.
  const restMs = beganMs + ms - Date.now()
  if (restMs > POLL_MS) await $.clock.sleep(restMs).catch(() => {})
}

/** Answer the question with which a hook naps. Nothing is run. */
export async function answerNap($, check, next) {
  if (!check.input?.wfsim_nap_ms) return next(check)
  await $.clock.sleep(Math.min(NAP_MS, check.input.wfsim_nap_ms), { signal: next.signal }).catch(() => {})
  return { decision: 'deny' }
}

/**
 * Wait outside any hook until the journal has the result of each agent that has finished by now, or has stopped
 * growing. A resume knows no others, nor does a forecast.
 */
export async function waitForJournal($, run) {
  const { journal } = run
  const answered = [...run.answered]
  const isWhole = () => answered.every(id => journal.ended.has(id) || !run.answered.has(id))
  let bytesBefore
  while (!isWhole() && bytesBefore !== journal.bytesRead) {
    bytesBefore = journal.bytesRead
    const hasMoved = async () => {
      await readJournal($, journal, run.receipt.folder)
      return isWhole() || journal.bytesRead > bytesBefore
    }
    await until($, hasMoved, QUIET_JOURNAL_MS)
  }
}

/** Wait outside any hook until something is true, for at most so long. */
export async function until($, isTrue, mostMs) {
  for (let waitedMs = 0; waitedMs < mostMs && !(await isTrue()); waitedMs += POLL_MS) {
    await $.clock.sleep(POLL_MS)
  }
}

// The checkpoint: before a fan-out starts, its real length is known, and so the run is forecast again.
//
// A mod sees a run's agents only as they get a slot. It takes for a new fan-out, or wave, those that follow a moment
// with no agent at work, or a result with a much longer list than any before. The first three of a wave always go: they
// are its pilot. The others wait for the forecast. If that is at risk of passing a cap or a limit, they wait for the
// pilot too, and then for the user.
//
// With nobody to ask, a run is stopped only on a forecast that was made at rest, when its files had all that it spent.

import { isAtRest } from './agents.js'
import { waitFor } from './hold.js'
import { isOn } from './policy.js'
import { askPython } from './python.js'
import { capsOf, newWave, sayOnce, session, wakeAgents } from './session.js'
import * as words from './words.js'

const PILOT_AGENTS = 3
const LONGEST_HOLD_MS = 15_000 // for a forecast
const SHORTEST_REST_MS = 2000
const REST_PER_WORK = 9 // so that forecasts take at most a tenth of a core

/** Wait until a run may start another agent. Count that one as starting, and return whether it is of a pilot. */
export async function passCheckpoint($, run, next) {
  if (startsAWave(run)) {
    run.wave = newWave({ isHeld: isWatched(run) && !run.forecast.isSlow })
    run.hasNewList = false
  }
  const { wave } = run
  if (wave.pilots < PILOT_AGENTS && !isPaused(run)) {
    wave.pilots += 1
    run.starting += 1
    return true
  }
  const mayGo = () => next.signal.aborted || run.hasEnded || !(wave.isHeld || run.decision || isPaused(run))
  if (!mayGo()) {
    wave.waiting += 1
    try {
      tendCheckpoint($, run)
      await waitFor($, mayGo, { mostMs: Infinity, next })
    } finally {
      wave.waiting -= 1
    }
  }
  run.starting += 1
  return false
}

function startsAWave(run) {
  if (run.wave.waiting > 0 || run.wave.isComingToRest || run.decision) return false
  const isIdle = run.finished.agents > 0 && run.agents.size + run.starting === 0
  return isIdle || run.hasNewList
}

/** Tell whether a run starts no agent for now: it is being stopped, or waits for a window to reset. */
function isPaused(run) {
  return run.isStopped || Boolean(run.decision?.isStopping) || Date.now() < run.waitsUntilMs
}

/** Tell whether a forecast could be a reason to ask about a run, or to stop it. */
export function isWatched(run) {
  return run.receipt.limits?.length > 0 || (heedsForecast(run) && capsOf(run.tally).length > 0)
}

function heedsForecast(run) {
  return !run.goesUpToCap && (session.isAttended || isOn(session.policy.values.stop_early))
}

/** Let a wave go if nothing holds it any more, and start a forecast if it waits for one or the last is out of date. */
export function tendCheckpoint($, run) {
  const { wave, forecast: last } = run
  if (!run.receipt.folder || run.decision || run.isStopped || run.isEnding) return
  releaseIfClear(run)
  if (nextStep(run) === 'rest') Object.assign(wave, { isHeld: true, isComingToRest: true, pilots: PILOT_AGENTS })
  if (awaitsForecast(run)) {
    wave.awaitedSinceMs ??= Date.now()
    if (Date.now() - wave.awaitedSinceMs > LONGEST_HOLD_MS) {
      last.isSlow = true // so no wave is held until a forecast has come
      return giveUp($, run, new Error('wfsim is slow'))
    }
  }
  if (!last.isRunning && (awaitsForecast(run) || isStale(run))) forecast($, run)
}

/** Tell whether held agents wait for a forecast: the wave's first, or the one after its pilot. */
function awaitsForecast(run) {
  const { wave } = run
  if (!wave.isHeld || wave.waiting === 0) return false
  if (run.outlook?.wave !== wave) return true
  return !run.outlook.isAtRest && isAtRest(run)
}

/**
 * Tell whether to forecast again. The first agents to finish say the most, so they cut a rest short.
 * A capped run gets a first forecast with its first cost, for the words of a stop, should the machine be too busy for one then.
 */
function isStale(run) {
  const last = run.forecast
  const hasCaps = capsOf(run.tally).length > 0
  const isUseful = session.isAttended || isWatched(run)
  if (!isUseful && !hasCaps) return false
  if (last.agentsDone === undefined) return (hasCaps && run.tally.usd > run.receipt.earlierUsd) || run.finished.agents > 0
  if (run.finished.agents > 3 * last.agentsDone) return true
  return isUseful && run.finished.agents > 0 && run.tally.usd !== last.usd && Date.now() >= last.notBeforeMs
}

async function forecast($, run) {
  const beganMs = Date.now()
  const { wave } = run
  const wasAtRest = wave.waiting > 0 && isAtRest(run)
  Object.assign(run.forecast, { isRunning: true, agentsDone: run.finished.agents, usd: run.tally.usd })
  try {
    run.outlook = { ...(await askPython($, 'progress', run)), wave, isAtRest: wasAtRest }
    run.forecast.isSlow = false
    wave.awaitedSinceMs = undefined
    releaseIfClear(run)
  } catch (error) {
    if (wave === run.wave) giveUp($, run, error) // the last forecast stands
  }
  run.forecast.isRunning = false
  run.forecast.notBeforeMs = Date.now() + Math.max(SHORTEST_REST_MS, REST_PER_WORK * (Date.now() - beganMs))
}

/** Let a run go on without its forecast. */
function giveUp($, run, error) {
  run.outlook &&= { ...run.outlook, risks: [] }
  release(run.wave)
  const limits = run.receipt.limits ?? []
  if (limits.length > 0) sayOnce($, words.limitsUnchecked(run, error))
  if (!run.outlook) sayOnce($, words.pythonFailed(error, { hasCaps: capsOf(run.tally).length > 0 }))
}

function releaseIfClear(run) {
  if (run.wave.isHeld && run.outlook?.wave === run.wave && nextStep(run) === 'go') release(run.wave)
}

function release(wave) {
  wave.isHeld = false
  wave.isComingToRest = false
  wakeAgents()
}

/** Return the gravest risk in the last forecast that is still a reason to ask or to stop. */
function riskOf(run) {
  return run.outlook?.risks.find(({ kind, is_sure }) => {
    if (words.isLimit(kind)) return true
    return heedsForecast(run) && (session.isAttended || is_sure || !run.outlook.is_piloted)
  })
}

/**
 * Return what the last forecast calls for: to 'go' on, to wait for the 'pilot', to come to 'rest', or to 'decide'.
 * A person is asked before the pilot has ended only if a list has made even the low figure too high.
 * With nobody to ask, only real costs stop a run.
 */
function nextStep(run) {
  const risk = riskOf(run)
  if (!risk) return 'go'
  const { outlook } = run
  if (session.isAttended) {
    const isPlain = risk.is_sure && outlook.has_grown && run.wave.waiting > 0
    return outlook.is_piloted || outlook.isAtRest || isPlain ? 'decide' : 'pilot'
  }
  if (outlook.isAtRest) return outlook.is_piloted ? 'decide' : 'go'
  return outlook.is_piloted ? 'rest' : 'pilot'
}

/** Return the cap or the limit that the last forecast calls for a decision on, if there is one. */
export function matterForecast(run) {
  if (run.outlook?.wave !== run.wave || nextStep(run) !== 'decide') return undefined
  const { kind } = riskOf(run)
  const matter = [...capsOf(run.tally), ...(run.receipt.limits ?? [])].find(one => one.kind === kind)
  return matter && { ...matter, isEarly: true }
}

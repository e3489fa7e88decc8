// While runs are live: check their caps, keep their tallies saved and the status line fresh, and notice each end.

import { recordedStatus } from './files.js'
import { checkCaps, stopForFault, warn } from './guard.js'
import { waitFor } from './hold.js'
import { askPython, tellPythonLater } from './python.js'
import { isAttended, liveRuns, save, session, wakeAgents } from './session.js'
import { keepReadings, readTotal } from './spending.js'
import * as words from './words.js'

const TICK_MS = 500
const SHORTEST_REST_MS = 2000
const REST_PER_WORK = 9 // so that forecasts take at most a tenth of a core
const LONGEST_BILL_MS = 60_000

let ticker
let shownStatus

/** Follow the live runs until none is left. */
export function follow($) {
  ticker ??= $.clock.every(TICK_MS, () => tick($).catch(error => $.ui.log(String(error), { to: 'debug' })))
}

async function tick($) {
  await noticeEnds($)
  const hasViewer = await isAttended($)
  for (const run of liveRuns()) {
    try {
      checkCaps($, run)
    } catch (error) {
      await stopForFault($, run, error)
    }
    if (run.savedUsd !== run.tally.usd) save($, run)
    if (isForecastDue(run, { hasViewer })) forecast($, run, { hasViewer })
  }
  wakeAgents() // a window may have reset
  showStatus($)
  if (liveRuns().length === 0) {
    ticker?.cancel()
    ticker = undefined
  }
}

/**
 * Tell whether to forecast again. The first agents to finish say the most, so they cut a rest short.
 * With nobody watching, a forecast only serves the words of a stop, should the machine be too busy for one then.
 */
function isForecastDue(run, { hasViewer }) {
  const last = run.forecast
  const hasCaps = session.caps.length > 0
  if (last.isRunning || run.decision || run.isStopped || run.isEnding || !run.receipt.folder) return false
  if (!hasViewer && !hasCaps) return false
  if (last.agentsDone === undefined) return hasCaps || run.finished.agents > 0
  if (run.finished.agents > 3 * last.agentsDone) return true
  return hasViewer && run.finished.agents > 0 && run.tally.usd !== last.usd && Date.now() >= last.notBeforeMs
}

async function forecast($, run, { hasViewer }) {
  const beganMs = Date.now()
  const agentsDone = run.finished.agents
  run.forecast = { isRunning: true, agentsDone, usd: run.tally.usd }
  const reply = await askPython($, 'progress', run)
  const restMs = Math.max(SHORTEST_REST_MS, REST_PER_WORK * (Date.now() - beganMs))
  run.forecast.isRunning = false
  run.forecast.notBeforeMs = Date.now() + restMs
  if (reply.text === undefined) return // the last one stands
  run.outlook = reply
  if (reply.cap_at_risk && hasViewer && agentsDone > 0) warn($, run, reply.cap_at_risk)
}

function showStatus($) {
  const runs = liveRuns()
  const lines = runs.map(run => words.status(run, { isNamed: runs.length > 1 }))
  const status = lines.join('; ') || undefined
  if (status !== shownStatus) $.ui.status(status)
  shownStatus = status
}

/** Read the total, and close each run that has ended, whoever ended it. */
export async function noticeEnds($) {
  const ends = []
  for (const run of liveRuns()) ends.push({ run, status: await recordedStatus($, run) })
  await readTotal($) // while they still count as live
  for (const { run, status } of ends) {
    if (status === undefined || run.hasEnded) continue
    run.hasEnded = true
    if (run.tally.live?.runId === run.id) run.tally.live = undefined
    if (status === 'completed') run.tally.outcome = 'completed'
    session.closing.add(run)
    $.clock.after(1, () => close($, run))
  }
}

/** Store a run that has ended, and show its bill unless a stop has told of it. */
async function close($, run) {
  try {
    await save($, run)
    keepReadings()
    const reply = await askPython($, 'end', run)
    if (run.isUncounted) reply.text = undefined
    if (!run.isStopped) $.ui.log(reply.text ?? words.ended(run))
  } finally {
    session.closing.delete(run)
    wakeAgents()
  }
}

/** Note the runs whose end a prompt tells Claude of. Their records can come a moment later. */
export function noteNews(text) {
  for (const run of liveRuns()) {
    if (text.includes(`<task-id>${run.receipt.taskId}</task-id>`)) run.isEnding = true
  }
}

/** Under `claude -p`, keep Claude's turn open for the runs that are ending: the client exits after the last turn. */
export async function waitForBills($, next) {
  const areAllClosed = () => session.closing.size === 0 && !liveRuns().some(run => run.isEnding)
  if (session.runs.size === 0 || (await isAttended($))) return
  await noticeEnds($)
  await waitFor($, () => areAllClosed() || next.signal.aborted, { mostMs: LONGEST_BILL_MS, next })
}

/** Keep what the runs have spent, as the session ends under them. There is a second for it. */
export async function leave($) {
  const runs = [...liveRuns(), ...session.closing]
  if (runs.length === 0) return
  await readTotal($)
  await Promise.all(runs.flatMap(run => [save($, run), tellPythonLater($, run)]))
}

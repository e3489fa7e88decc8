// While runs are live: check their caps, keep their tallies saved and the status line fresh, and notice each end.

import { tendCheckpoint } from './checkpoint.js'
import { noteSuccess } from './failing.js'
import { recordedStatus } from './files.js'
import { checkRun, stopForFault } from './guard.js'
import { waitFor } from './hold.js'
import { askPython, releasePython, tellPythonLater } from './python.js'
import { showStatus } from './screen.js'
import { liveRuns, noteViewers, save, session, wakeAgents } from './session.js'
import { keepReadings, readTotal } from './spending.js'
import * as words from './words.js'

const TICK_MS = 500
const LONGEST_BILL_MS = 60_000

let ticker

/** Follow the live runs until none is left. */
export function follow($) {
  ticker ??= $.clock.every(TICK_MS, () => tick($).catch(error => $.ui.log(String(error), { to: 'debug' })))
}

async function tick($) {
  await noticeEnds($)
  await noteViewers($)
  for (const run of liveRuns()) {
    try {
      checkRun($, run)
      tendCheckpoint($, run)
    } catch (error) {
      await stopForFault($, run, error)
    }
    if (run.savedUsd !== run.tally.usd) save($, run)
  }
  wakeAgents() // a window may have reset
  await showStatus($)
  if (liveRuns().length === 0) {
    ticker?.cancel()
    ticker = undefined
  }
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
    if (status === 'completed') {
      run.tally.outcome = 'completed'
      noteSuccess(run.receipt.name)
    }
    session.closing.add(run)
    $.clock.after(1, () => close($, run))
  }
}

/** Store a run that has ended, and show its bill unless a stop has told of it. */
async function close($, run) {
  try {
    await save($, run)
    keepReadings()
    const reply = await askPython($, 'end', run).catch(() => ({}))
    if (run.isUncounted) reply.text = undefined
    if (!run.isStopped) $.ui.log(reply.text ?? words.ended(run))
  } finally {
    session.closing.delete(run)
    wakeAgents()
    await releasePython($)
  }
}

/** Note the runs whose end a prompt tells Claude of. Their records can come a moment later. */
export function noteNews(text) {
  for (const run of liveRuns()) {
    const news = text.split(`<task-id>${run.receipt.taskId}</task-id>`)[1]
    if (news === undefined) continue
    run.isEnding = true
    run.toldStatus = /<status>(\w+)/.exec(news)?.[1]
  }
}

/** Under `claude -p`, keep Claude's turn open for the runs that are ending: the client exits after the last turn. */
export async function waitForBills($, next) {
  const areAllClosed = () => session.closing.size === 0 && !liveRuns().some(run => run.isEnding)
  if (session.runs.size === 0 || session.isAttended) return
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

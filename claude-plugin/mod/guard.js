// The cap at work: when a run can go no further, ask the user, or stop it without losing what it has paid for.

import { agentsLostAtAStop, isAtRest } from './agents.js'
import { MARGIN, allow, amountIn, isReached } from './caps.js'
import { readJournal } from './files.js'
import { until } from './hold.js'
import { askPython } from './python.js'
import { fragileAtWork, needsRoom, principalOf, probableUsd } from './room.js'
import { capsOf, isAttended, save, session, wakeAgents } from './session.js'
import { readTotal } from './spending.js'
import * as words from './words.js'

const SETTLE_MS = 100
const MOMENT_MS = 1000
const SILENT_WAIT_MS = 5000
const LONGEST_WAIT_MS = 900_000 // for a response, or a command: the client gives either ten minutes
const QUIET_JOURNAL_MS = 10_000

/** Start to decide whether a run goes on, if a cap holds it. */
export function checkCaps($, run) {
  if (capInTheWay(run)) decide($, run, () => capInTheWay(run))
}

/** Hold new agents and ask the user, the first time that the forecast passes a cap. */
export function warn($, run, kind) {
  if (run.tally.wasWarned) return
  decide($, run, () => {
    const cap = capsOf(run.tally).find(binding => binding.kind === kind)
    return cap && { ...cap, isEarly: true }
  })
}

/** Return the cap that holds a run: one that is used up, or that leaves less than `neededUsd` for the next agent. */
function capInTheWay(run) {
  const held = [...run.agents].filter(agent => agent.holds > 0)
  if (held.length === 0) return undefined
  const caps = capsOf(run.tally)
  const reached = caps.find(isReached)
  if (reached) return reached

  const waiting = held.map(principalOf).filter(needsRoom)
  if (waiting.length === 0 || !isAtRest(run)) return undefined
  const neededUsd = Math.min(...waiting.map(probableUsd))
  const tight = caps.find(cap => Math.max(0, cap.leftUsd) + MARGIN < neededUsd)
  return tight && { ...tight, neededUsd }
}

/** Decide, unless that is under way. `findCap` is asked after a moment, in which the meter may correct itself. */
function decide($, run, findCap) {
  if (run.decision || run.isStopped || run.isEnding || run.hasEnded || !run.receipt.folder) return
  run.decision = { holdsEveryAgent: false }
  $.clock.after(SETTLE_MS, async () => {
    try {
      const cap = findCap()
      if (cap) await askOrStop($, run, cap)
    } catch (error) {
      await stopForFault($, run, error)
    } finally {
      run.decision = undefined
      wakeAgents()
    }
  })
}

async function askOrStop($, run, cap) {
  const { tally } = run
  tally.wasWarned = true
  if (!cap.isEarly) tally.outcome = 'capped' // already now, since Claude could stop it and launch it again
  if ((await isAttended($)) && (await userGoesOn($, run, cap))) {
    if (!run.hasEnded) tally.outcome = 'unfinished'
    await save($, run)
  } else {
    await stopForCap($, run, cap)
  }
}

/** Ask the user, and apply the answer to the run's tally. Return whether the run goes on. */
async function userGoesOn($, run, cap) {
  await readJournal($, run.journal, run.receipt.folder)
  const reply = await askPython($, cap.isEarly ? 'warning' : 'cap', run, cap)
  const question = reply.text ?? words.question(run, cap, repeatsOf(run))
  const options = [words.STOP, words.GO_ON]
  if (cap.isEarly && fragileAtWork(run).length > 0) options.push(words.STOP_LATER)

  let complaint = ''
  while (!run.hasEnded) {
    let answer
    try {
      answer = await $.ui.ask(complaint + question, { header: 'Cap', options })
    } catch {
      return Boolean(cap.isEarly) // dismissed: the cap stands as it was set
    }
    const plain = answer.trim().toLowerCase()
    if (plain === words.STOP.toLowerCase()) return false
    if (plain === words.STOP_LATER.toLowerCase()) {
      const canStop = () => fragileAtWork(run).length === 0 || capsOf(run.tally).some(isReached) || run.hasEnded
      await until($, canStop, Infinity)
      return false
    }
    if (plain === words.GO_ON.toLowerCase()) {
      if (!cap.isEarly) allow(run.tally, cap)
      return true
    }
    const limit = amountIn(answer, cap.kind)
    if (limit > Math.max(cap.limit, cap.used)) {
      allow(run.tally, cap, limit)
      return true
    }
    complaint = `${words.notANewCap(answer)} `
  }
  return true
}

/**
 * Let the requests in flight finish, since they are paid for, and the commands, so that none is left half done.
 * Then stop the run, and say why.
 */
async function stopForCap($, run, cap) {
  if (run.hasEnded) return
  run.decision.holdsEveryAgent = true
  wakeAgents()
  run.tally.outcome = 'capped'
  await save($, run)
  const canStop = () => isAtRest(run) || run.hasEnded
  await until($, canStop, SILENT_WAIT_MS)
  if (!canStop()) $.ui.log(words.waitingToStop(run))
  await until($, canStop, LONGEST_WAIT_MS)
  await waitForJournal($, run)
  const reply = await askPython($, 'stop', run, cap)
  await stop($, run, reply.text ?? words.stopped(run, cap, repeatsOf(run)))
}

/** Wait until the journal has each finished agent's result, or has stopped growing. A resume knows no others. */
async function waitForJournal($, run) {
  const { journal } = run
  const isWhole = () => [...run.answered].every(id => journal.ended.has(id))
  let bytesBefore
  while (bytesBefore !== journal.bytesRead) {
    bytesBefore = journal.bytesRead
    const hasMoved = async () => {
      await readJournal($, journal, run.receipt.folder)
      return isWhole() || journal.bytesRead > bytesBefore
    }
    await until($, hasMoved, QUIET_JOURNAL_MS)
    if (isWhole()) return
  }
}

/** Return what the mod itself knows that a resume would pay for again. */
function repeatsOf(run) {
  // The journal also holds the failures of earlier launches, which this one has run again.
  const hasFailure = [...run.journal.failed].some(id => session.agents.get(id)?.run === run)
  return { ...agentsLostAtAStop(run), hasFailure }
}

/** Stop a run whose cap cannot be checked. Going on unchecked might cost anything. */
export async function stopForFault($, run, error) {
  if (run && session.caps.length > 0) await stop($, run, words.fault(error))
}

async function stop($, run, reason) {
  if (run.isStopped || run.hasEnded) return
  run.isStopped = true
  await save($, run)
  const hasViewer = await isAttended($)
  if (!hasViewer) $.ui.log(reason) // a terminal shows the prompt below
  // Claude is told first: the client says nothing of a run that a mod stopped, and under `-p` it would just exit.
  run.isEnding = true
  const told = $.prompt.submit({ text: `${words.forClaude(reason)} ${words.howToResume(run)}`, wait: false })
  await Promise.race([told.catch(() => {}), $.clock.sleep(MOMENT_MS)])
  try {
    if (!run.receipt.taskId) throw new Error(words.LAUNCH_NOT_SEEN)
    const answer = await $.tool.call({ tool: 'TaskStop', task_id: run.receipt.taskId })
    if (answer.deny || answer.isError) throw new Error(answer.deny ?? answer.text)
  } catch (error) {
    // Its agents stay held, which loses nothing. `claude -p` ends a run by itself once this wait is over.
    run.isEnding = false
    $.ui.log(words.cannotStop(error, { hasViewer }))
    if (!hasViewer) await endWaitWhenOthersEnd($)
  }
  wakeAgents()
}

async function endWaitWhenOthersEnd($) {
  const isHealthy = run => !run.hasEnded && !run.isStopped
  await until($, () => ![...session.runs.values()].some(isHealthy), Infinity)
  await $.env.set('CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS', '1')
}

/** Note that Claude has stopped a run, and wait a moment for the requests that this cut short to be charged to it. */
export async function noteStop($, run) {
  run.isEnding = true
  run.wasCutShort = true
  await until($, () => run.agents.size === 0, MOMENT_MS)
  await $.clock.sleep(SETTLE_MS) // such a request can be billed just after its agent ends
  await readTotal($)
}

// The cap at work: when a run should go no further, ask the user, or stop it without losing what it has paid for.

import { isAtRest } from './agents.js'
import { MARGIN, isReached, isWindow } from './caps.js'
import { matterForecast } from './checkpoint.js'
import { noteFailure } from './failing.js'
import { readJournal } from './files.js'
import { until, waitForJournal } from './hold.js'
import { askUser, factsOf } from './question.js'
import { needsRoom, principalOf, probableUsd } from './room.js'
import { capsOf, hasCap, save, session, wakeAgents } from './session.js'
import { readTotal } from './spending.js'
import * as words from './words.js'

const SETTLE_MS = 100
const MOMENT_MS = 1000
const SILENT_WAIT_MS = 5000
const LONGEST_WAIT_MS = 900_000 // for a response, or a command: the client gives either ten minutes

/** Start to decide whether a run goes on, if a cap holds it or its forecast calls for that. */
export function checkRun($, run) {
  if (run.decision || run.isStopped || run.isEnding || run.hasEnded || !run.receipt.folder) return
  const findMatter = () => capInTheWay(run) ?? matterForecast(run)
  if (!findMatter()) return
  run.decision = { isStopping: false, usd: run.tally.usd, agentsDone: run.finished.agents }
  // It is looked for again after a moment, in which the meter may correct itself.
  $.clock.after(SETTLE_MS, async () => {
    try {
      const matter = findMatter()
      if (matter) await askOrStop($, run, matter)
    } catch (error) {
      await stopForFault($, run, error)
    } finally {
      run.decision = undefined
      wakeAgents()
    }
  })
}

/** Return the cap that holds a run: one that is used up, or that leaves less than `neededUsd` for the next agent. */
function capInTheWay(run) {
  const held = [...run.agents].filter(agent => agent.holds > 0)
  if (held.length === 0) return undefined
  const isAwaited = cap => isWindow(cap.kind) && Date.now() < run.waitsUntilMs
  const caps = capsOf(run.tally).filter(cap => !isAwaited(cap))
  const reached = caps.find(isReached)
  if (reached) return reached

  const waiting = held.map(principalOf).filter(needsRoom)
  if (waiting.length === 0 || !isAtRest(run)) return undefined
  const neededUsd = Math.min(...waiting.map(probableUsd))
  const tight = caps.find(cap => Math.max(0, cap.leftUsd) + MARGIN < neededUsd)
  return tight && { ...tight, neededUsd }
}

/** A `matter` is a cap that is in the way or, if it `isEarly`, a cap or a limit that the forecast passes. */
async function askOrStop($, run, matter) {
  const { tally } = run
  tally.outcome = 'capped' // already now, since Claude could stop it and launch it again
  await readJournal($, run.journal, run.receipt.folder)
  const outcome = session.isAttended ? await askUser($, run, matter) : { action: 'stop' }
  if (outcome.action === 'stop') return stopFor($, run, matter, outcome)
  if (!run.hasEnded) tally.outcome = 'unfinished'
  await save($, run)
}

/**
 * Let the requests in flight finish, since they are paid for, and the commands, so that none is left half done.
 * Then stop the run, and say why.
 */
async function stopFor($, run, matter, { afterAgents, offer, text }) {
  const canStop = () => isAtRest(run) || run.hasEnded
  if (afterAgents && !canStop()) {
    $.ui.log(words.waitingForAgents(run))
    await until($, canStop, Infinity)
  }
  if (run.hasEnded) return
  run.decision.isStopping = true
  wakeAgents()
  await save($, run)
  await until($, canStop, SILENT_WAIT_MS)
  if (!canStop()) $.ui.log(words.waitingToStop(run))
  await until($, canStop, LONGEST_WAIT_MS)
  await waitForJournal($, run)
  await readJournal($, run.journal, run.receipt.folder) // for those that failed

  if (text) return stop($, run, { instruction: words.typedInstruction(run, text) })
  const facts = await factsOf($, run, matter, 'stop')
  if (!offer) return stop($, run, { reason: words.stopped(run, matter, facts, session) })
  // An edit is priced again, for the agents that have finished since. A wrap-up keeps the price that raised the cap.
  const latest = (matter.isEarly && facts.offer) || offer
  return stop($, run, { instruction: words.editInstruction(run, latest) })
}

/** Stop a run whose cap cannot be checked. Going on unchecked might cost anything. */
export async function stopForFault($, run, error) {
  if (run && hasCap(run.tally)) await stop($, run, { reason: words.fault(error) })
}

/** Stop a run, and tell Claude either the `reason` or the user's `instruction`. */
async function stop($, run, { reason, instruction }) {
  if (run.isStopped || run.hasEnded) return
  run.isStopped = true
  await save($, run)
  run.isEnding = true
  // Claude is told first: the client says nothing of a run that a mod stopped, and under `-p` it would just exit.
  if (reason) await Promise.race([tellClaude($, run, reason).catch(() => {}), $.clock.sleep(MOMENT_MS)])
  try {
    if (!run.receipt.taskId) throw new Error(words.LAUNCH_NOT_SEEN)
    const answer = await $.tool.call({ tool: 'TaskStop', task_id: run.receipt.taskId })
    if (answer.deny || answer.isError) throw new Error(answer.deny ?? answer.text)
    run.toldStatus = 'killed'
  } catch (error) {
    // Its agents stay held, which loses nothing. `claude -p` ends a run by itself once this wait is over.
    run.isEnding = false
    $.ui.log(words.cannotStop(error, { hasViewer: session.isAttended }))
    if (!session.isAttended) await endWaitWhenOthersEnd($)
  }
  wakeAgents()
  if (instruction) await instructClaude($, run, instruction)
}

async function tellClaude($, run, reason) {
  if (!session.isAttended) {
    $.ui.log(reason) // a terminal shows the prompt below
    noteFailure('stopped', run.receipt.name, reason)
  }
  const orders = { type: 'user', content: [{ type: 'text', text: words.orders(run) }] }
  await $.session.append({ message: orders }).catch(() => {}) // which the user does not see
  await $.prompt.submit({ text: reason, wait: false })
}

/** Give Claude the user's instruction, once the run's record lets it resume. */
async function instructClaude($, run, text) {
  await until($, () => run.hasEnded, SILENT_WAIT_MS)
  $.prompt.submit({ text, asUser: true, consent: words.ANSWERED }).catch(error => $.ui.log(words.notSent(text, error)))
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
  run.toldStatus = 'killed'
}

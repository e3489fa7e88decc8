// A Workflow call: find the tally that it adds to, refuse it if that is used up, and follow the run that it starts.
// The price comes from the settings hook, which also works where mods do not. Nothing here approves or changes a call.

import { isReached, useOf } from './caps.js'
import { gatherRun } from './files.js'
import { follow, noticeEnds } from './progress.js'
import {
  addRun, capsOf, currentConversation, isAttended, knownTallies, liveRuns, noteConversation, openSession, runWithId,
  save, session,
} from './session.js'
import { sizingOf } from './sizing.js'
import { keepReadings, noteWindows, now, readTotal } from './spending.js'
import { cappedTally, newTally, resumedTally, workOf } from './tallies.js'
import * as words from './words.js'

/** Handle a Workflow call, and return its result. */
export async function launch($, call, next) {
  await openSession($)
  await noticeEnds($)
  session.conversation = await currentConversation($)
  const work = await workOf($, call)
  const tally = await tallyFor($, call, work)
  const refusal = (await unreadableCap($)) ?? (await usedUpCap($, tally))
  if (refusal) {
    $.ui.log(refusal)
    return { deny: words.forClaude(refusal) }
  }

  if (call.resumeFromRunId) {
    const gathered = gatherRun($, tally, call.resumeFromRunId, session.conversation)
    await gathered.catch(error => $.ui.log(words.notGathered(error)))
  }
  const sizing = await sizingOf($, call)
  const pending = { tally, sizing, receipt: { ...newReceipt(call.tool_use_id, tally), sizes: sizing.sizes } }
  session.launches.set(call.tool_use_id, pending)
  try {
    await informTheHook($)
    const answer = await next(call)
    if (answer.result?.runId && !answer.result.error) {
      await started($, pending, answer.result, work)
    } else if (answer.result?.status === 'remote_launched' && session.caps.length > 0) {
      $.ui.log(words.launchNotFollowed('it runs on another machine'))
    }
    return answer
  } finally {
    session.launches.delete(call.tool_use_id)
  }
}

/** Return the run that an agent is spawned for. Its first agents can start before the Workflow call is answered. */
export async function runOfSpawn($, spawn) {
  const { runId } = spawn.workflow
  await openSession($)
  const pending = session.launches.get(spawn.tool_use_id)
  if (pending) return startRun($, pending, runId)
  if (isSameLaunch(runWithId(runId), spawn)) return runWithId(runId)

  // No Workflow call was seen: the plugin was turned on in mid-run, or the client started the run by itself.
  await noticeEnds($)
  const resumed = await resumedTally($, await knownTallies($), runId)
  if (isSameLaunch(runWithId(runId), spawn)) return runWithId(runId) // another agent was quicker
  const tally = resumed ?? newTally(runId)
  const folder = `${session.conversation.folder}/subagents/workflows/${runId}`
  const receipt = { ...newReceipt(spawn.tool_use_id, tally), folder }
  tally.live = { runId, receipt }
  return addRun(runId, { tally, receipt })
}

/** Return a launch's run, which starts now if it has not. What was spent while the launch waited is not its own. */
async function startRun($, pending, runId) {
  if (!pending.run) await readTotal($)
  pending.run ??= addRun(runId, pending)
  return pending.run
}

function isSameLaunch(run, spawn) {
  if (!run) return false
  return !run.hasEnded || run.receipt.callId === spawn.tool_use_id
}

function newReceipt(callId, tally) {
  const sessionId = session.conversation.id
  return { name: 'The workflow', sessionId, callId, atMs: Date.now(), earlierUsd: tally.usd }
}

/** Tell the settings hook, which runs next, that the cap is in force, how full the windows are, and the sizes. */
async function informTheHook($) {
  await $.env.set('WFSIM_CAP_SESSION', session.conversation.id)
  if (liveRuns().length === 0) noteWindows(now())
  const readings = keepReadings()
  await $.env.set('WFSIM_WINDOW_READINGS', readings.length > 0 ? JSON.stringify(readings) : undefined)
  const sizings = [...session.launches].map(([callId, { sizing }]) => [callId, sizing])
  await $.env.set('WFSIM_SIZINGS', JSON.stringify(Object.fromEntries(sizings)))
}

async function tallyFor($, call, work) {
  const tallies = await knownTallies($)
  if (call.resumeFromRunId) {
    const resumed = await resumedTally($, tallies, call.resumeFromRunId)
    if (resumed) return resumed
  }
  const capped = cappedTally(tallies, { work, conversationId: session.conversation.id })
  if (!capped) return newTally(crypto.randomUUID())
  capped.lifted = [] // the user let one run go on to its end, not start again
  return capped
}

/** Return why a launch is refused for a mistyped cap. Whoever set one does not want to run without it. */
async function unreadableCap($) {
  const cap = session.caps.find(candidate => candidate.limit === undefined)
  if (!cap) return undefined
  const problem = words.unreadable(cap)
  const options = [words.STOP, words.NO_CAP]
  const answer = await $.ui.ask(`${problem} Launch?`, { header: 'Cap', options }).catch(() => words.STOP)
  return answer === words.NO_CAP ? undefined : problem
}

/** Return why a relaunch is refused. Where there is someone to ask, it starts, and is held at its first request. */
async function usedUpCap($, tally) {
  const isFirstLaunch = tally.runIds.length === 0
  const cap = capsOf(tally).find(isReached)
  if (isFirstLaunch || !cap || (await isAttended($))) return undefined
  return words.refusal(cap, tally)
}

async function started($, pending, result, work) {
  const { tally, receipt } = pending
  receipt.taskId = result.taskId
  receipt.name = words.oneLine(result.workflowName ?? receipt.name, 60)
  receipt.folder = result.transcriptDir
  receipt.scriptPath = result.scriptPath
  session.conversation.folder ??= `${result.transcriptDir}/../../..`
  const run = await startRun($, pending, result.runId)
  noteConversation(tally)
  Object.assign(tally, { work, outcome: 'unfinished', live: { runId: result.runId, receipt } })
  follow($)
  announceCaps($, tally, receipt.earlierUsd)
  save($, run) // a locked store must not keep the launch waiting
}

function announceCaps($, tally, earlierUsd) {
  const binding = capsOf(tally)
  if (binding.length > 0) $.ui.log(words.capsInForce(binding, earlierUsd))
  for (const cap of session.caps) {
    const isUnmeasured = useOf(cap.kind, tally, session) === undefined
    if (isUnmeasured && cap.limit !== undefined) $.ui.log(words.unmeasured(cap))
  }
}

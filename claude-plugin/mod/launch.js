// A Workflow call: find the tally that it adds to, price it, refuse it or have the user asked if a cap or a limit calls
// for that, and follow the run that it starts. Nothing here approves or changes a call.

import { isReached, isWindow, useOf } from './caps.js'
import { isWatched } from './checkpoint.js'
import { giveNextCap } from './command.js'
import { noteFailure } from './failing.js'
import { gatherRun } from './files.js'
import { awaitInHook } from './hold.js'
import { limitsIn } from './policy.js'
import { follow, noticeEnds } from './progress.js'
import { callPython, capsForPython, releasePython } from './python.js'
import {
  addRun, capsOf, currentConversation, knownTallies, liveRuns, noteConversation, noteViewers, openSession, runWithId,
  save, sayOnce, session,
} from './session.js'
import { sizingOf } from './sizing.js'
import { keepReadings, noteWindows, now, readTotal } from './spending.js'
import { cappedTally, newTally, resumedTally, workOf } from './tallies.js'
import * as words from './words.js'

/** Handle a Workflow call, and return its result. */
export async function launch($, call, next) {
  await openSession($)
  await noticeEnds($)
  await noteViewers($)
  session.conversation = await currentConversation($)
  for (const warning of session.policy.warnings) sayOnce($, warning)
  const work = await workOf($, call)
  const tally = await tallyFor($, call, work)
  giveNextCap(tally)
  const refusal = (await unreadableCap($)) ?? usedUpCap(tally)
  if (refusal) {
    $.ui.log(refusal)
    return refuse(work, refusal, words.ONLY_THE_USER)
  }

  if (call.resumeFromRunId) {
    const gathered = gatherRun($, tally, call.resumeFromRunId, session.conversation)
    await gathered.catch(error => $.ui.log(words.notGathered(error)))
  }
  const pending = { tally, receipt: newReceipt(call.tool_use_id, tally) }
  session.launches.set(call.tool_use_id, pending)
  try {
    const price = await awaitInHook($, priceOf($, call, pending), next)
    $.ui.log(words.priceLine(price, session))
    if (price.decision === 'deny') return refuse(work, `${price.line} ${price.reason}`, price.advice)
    pending.rows = words.dialogRows(price, capsOf(tally))
    if (price.decision === 'ask') pending.question = `${price.line} ${price.reason}`

    await $.env.set('WFSIM_CAP_SESSION', session.conversation.id) // so that the settings hook keeps silent
    const answer = await next(call)
    if (answer.result?.runId && !answer.result.error) {
      await started($, pending, answer.result, work)
    } else if (answer.result?.status === 'remote_launched') {
      if (capsOf(tally).length > 0) $.ui.log(words.launchNotFollowed('it runs on another machine'))
    } else if (pending.question) {
      noteFailure('refused', words.nameOf(work.name), `${pending.question} ${words.NOBODY_APPROVED}`)
    }
    return answer
  } finally {
    session.launches.delete(call.tool_use_id)
    releasePython($)
    // Should the mod be unloaded, the settings hook takes over.
    if (session.launches.size === 0) await $.env.set('WFSIM_CAP_SESSION', undefined)
  }
}

function refuse(work, reason, advice) {
  noteFailure('refused', words.nameOf(work.name), reason)
  return { deny: `wfsim: ${reason}\n${advice}` }
}

/** Handle the permission check of a Workflow call. Where a limit calls for it, a person must approve. */
export async function checkLaunch($, check, next) {
  const verdict = await next(check)
  const question = session.launches.get(check.tool_use_id)?.question
  if (!question || verdict.decision === 'deny') return verdict
  return { decision: 'ask', reason: `wfsim: ${question}` }
}

/** Return the price of a launch, and put in its receipt what its checkpoints need. A limit never passes unchecked. */
async function priceOf($, { script, scriptPath, name, args, resumeFromRunId, tool_use_id }, { tally, receipt }) {
  const limits = limitsIn(session.policy)
  try {
    const event = {
      tool_input: { script, scriptPath, name, args, resumeFromRunId },
      tool_use_id,
      session_id: session.conversation.id,
      transcript_path: session.conversation.folder && `${session.conversation.folder}.jsonl`,
      cwd: await $.session.cwd(),
      model: await $.session.model(),
    }
    if (liveRuns().length === 0) noteWindows(now())
    keepReadings()
    const sizing = await sizingOf($, event)
    const price = await callPython($, { moment: 'launch', event, sizing, limits, caps: capsForPython(tally) })
    Object.assign(receipt, { sizes: sizing.sizes, limits: price.limits, approved: price.size })
    receipt.mayNotFit = price.may_not_fit
    return price
  } catch (error) {
    const line = words.noPrice(error)
    return limits.length > 0 ? { line, decision: 'ask', reason: words.NOT_CHECKED } : { line }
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
  if (!pending.run) {
    pending.run = addRun(runId, pending)
    // Nothing has been learnt since the price, so the first wave has a pilot only if that was too high.
    pending.run.wave.isHeld = Boolean(pending.receipt.mayNotFit) && isWatched(pending.run)
  }
  return pending.run
}

function isSameLaunch(run, spawn) {
  if (!run) return false
  return !run.hasEnded || run.receipt.callId === spawn.tool_use_id
}

function newReceipt(callId, tally) {
  const sessionId = session.conversation.id
  return { name: words.nameOf(), sessionId, callId, atMs: Date.now(), earlierUsd: tally.usd }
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
  if (cap.isManaged) return problem
  const options = [words.DO_NOT_LAUNCH, words.NO_CAP]
  const answer = await $.ui.ask(`${problem} Launch?`, { header: 'Cap', options }).catch(() => undefined)
  return answer === words.NO_CAP ? undefined : problem
}

/** Return why a relaunch is refused. Where someone could let it go on, it starts, and is held at once. */
function usedUpCap(tally) {
  const isFirstLaunch = tally.runIds.length === 0
  const cap = capsOf(tally).find(isReached)
  if (isFirstLaunch || !cap) return undefined
  if (session.isAttended && (cap.limit < cap.ceiling || isWindow(cap.kind))) return undefined
  return words.refusal(cap, tally)
}

async function started($, pending, result, work) {
  const { tally, receipt } = pending
  receipt.taskId = result.taskId
  receipt.name = words.nameOf(result.workflowName)
  receipt.folder = result.transcriptDir
  receipt.scriptPath = result.scriptPath
  session.conversation.folder ??= `${result.transcriptDir}/../../..`
  const run = await startRun($, pending, result.runId)
  noteConversation(tally)
  Object.assign(tally, { work, outcome: 'unfinished', live: { runId: result.runId, receipt } })
  session.nextCapUsd = undefined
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

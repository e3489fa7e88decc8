// What the mod knows of its session: the caps, what has been spent, and the runs.
//
// A session is one process of the client. It can hold several conversations in turn, by `/clear` and `/resume`, and
// its runs go on through them.

import { allow, capsIn, capsOn, looserCaps, overruledIn } from './caps.js'
import { newJournal } from './files.js'
import { newMeter } from './meter.js'
import { readPolicy } from './policy.js'
import { eraseForgotten, loadTallies, saveTally } from './tallies.js'
import * as words from './words.js'

const LONGEST_LOCK_MS = 15_000
const RETRY_MS = 500

export const session = {
  options: {},
  opened: undefined, // a promise
  policy: undefined, // see policy.js
  caps: [],
  nextCapUsd: undefined, // what the user has set for the next run alone
  isAttended: false, // a person can answer a question. Under `claude -p` nothing is drawn, and nobody can
  conversation: undefined, // { id, folder }
  usage: undefined, // the latest `$.session.usage()`
  meter: undefined,
  windows: {}, // by kind: see spending.js
  readings: [], // of those windows, not yet handed to Python
  launches: new Map(), // by tool call id: the launches that the client has not yet answered
  runs: new Map(), // by run id: its latest launch
  closing: new Set(), // the runs that have ended, until they are stored and billed
  agents: new Map(), // by id, and null for an agent of no workflow
  tallies: new Map(), // by id: those that this process has used
  leftRunning: [], // the tallies of launches that may be live from before the mod was reloaded
  change: Promise.withResolvers(), // kept whenever a held agent may be free to go
  said: new Set(),
}

/** Read the caps and the total, the first time that this is called. */
export function openSession($) {
  session.opened ??= open($)
  return session.opened
}

async function open($) {
  const before = await recall($)
  session.policy = await readPolicy($, session.options)
  session.caps = capsIn(session.policy)
  session.policy.warnings.push(...overruledIn(session.policy, session.caps).map(words.overruled))
  await noteViewers($)
  session.usage = await $.session.usage()
  session.meter = newMeter(session.usage, before?.earlierUsd)
  session.conversation = await currentConversation($)
  if (before) {
    // A change of options reloads the mod, but stops no run.
    const tallies = await knownTallies($)
    session.leftRunning = tallies.filter(tally => tally.sessionId === session.conversation.id && tally.live)
    keepCapsUntilConfirmed($, before.caps)
  }
  await eraseForgotten($)
  await remember($)
}

/** Keep each cap that a reload has raised or removed, until the user agrees. Claude can edit the settings too. */
function keepCapsUntilConfirmed($, before) {
  const wanted = session.caps
  const loosened = looserCaps(before, wanted)
  if (loosened.length === 0) return
  session.caps = [...wanted.filter(cap => !loosened.some(old => old.kind === cap.kind)), ...loosened]
  $.clock.after(1, async () => {
    const options = [words.KEEP_CAP, words.USE_SETTINGS]
    const answer = await $.ui.ask(words.capLoosened(loosened), { header: 'Cap', options }).catch(() => undefined)
    if (answer === words.USE_SETTINGS) {
      session.caps = wanted
      await remember($)
    } else {
      $.ui.log(words.capKept(loosened))
    }
  })
}

/** Leave with the client what the mod must know if it is reloaded. */
export async function remember($) {
  const earlierUsd = session.meter.totalUsd - session.meter.shownUsd
  try {
    await $.state.set({ plugin: 'wfsim', key: 'session' }, { caps: session.caps, earlierUsd })
  } catch {
    // An older client keeps no state.
  }
}

async function recall($) {
  try {
    return (await $.state.get({ plugin: 'wfsim', key: 'session' })).value
  } catch {
    return undefined
  }
}

/** Return the conversation's id, and the folder in which the client keeps its runs. */
export async function currentConversation($) {
  const id = await $.session.id()
  try {
    return { id, folder: (await $.session.info()).transcriptPath.replace(/\.jsonl$/, '') }
  } catch {
    return { id, folder: undefined } // an older client tells it only with a launch
  }
}

/** Show the user a line, unless it has been shown before. */
export function sayOnce($, text) {
  if (session.said.has(text)) return
  session.said.add(text)
  $.ui.log(text)
}

/** Note whether anyone is watching. A terminal or an app can attach at any time. */
export async function noteViewers($) {
  session.isAttended = (await $.session.surfaces()).length > 0
}

/** Make every held agent look again whether it may go. */
export function wakeAgents() {
  session.change.resolve()
  session.change = Promise.withResolvers()
}

/** Return the caps that bind some work now. */
export function capsOf(tally) {
  return capsOn(tally, session.caps, session)
}

/** Tell whether some work has any cap, be it in force or not. */
export function hasCap(tally) {
  return session.caps.length > 0 || tally.lowered?.run !== undefined
}

/** Give some work a cap of its own. */
export function setCapOf(tally, cap, limit) {
  allow(tally, cap, limit, session.caps)
}

/** Return every tally that is known, newest first. Those of this process stand in even if the store fails. */
export async function knownTallies($) {
  let stored = []
  try {
    stored = await loadTallies($)
  } catch (error) {
    sayOnce($, words.storeFailed(error))
  }
  const tallies = new Map(session.tallies)
  for (const tally of stored) {
    const own = tallies.get(tally.id)
    // Another session may have carried the same work further.
    if (!own || (tally.savedAtMs > own.savedAtMs && !isSpending(own))) tallies.set(tally.id, tally)
  }
  return [...tallies.values()].sort((a, b) => b.savedAtMs - a.savedAtMs)
}

/** Store a run's tally. A lock that a killed client left clears by itself, so only a lasting failure is told. */
export async function save($, run) {
  run.savedUsd = run.tally.usd
  const beganMs = Date.now()
  while (true) {
    try {
      return await saveTally($, run.tally)
    } catch (error) {
      const mayClear = /lock/i.test(error.message) && Date.now() - beganMs < LONGEST_LOCK_MS
      if (!mayClear) return sayOnce($, words.storeFailed(error))
    }
    await $.clock.sleep(RETRY_MS).catch(() => {})
  }
}

/** Return the runs that have not ended. */
export function liveRuns() {
  return [...session.runs.values()].filter(run => !run.hasEnded)
}

/** Tell whether a live run is adding to a tally. */
function isSpending(tally) {
  return liveRuns().some(run => run.tally === tally && !run.isEnding)
}

/** Start to follow a launch. `receipt` is filled in once the client has answered the Workflow call. */
export function addRun(id, { tally, receipt }) {
  const run = {
    id,
    tally,
    receipt, // { taskId, name, folder, scriptPath, sessionId, callId, atMs, earlierUsd, sizes, limits, approved }
    agents: new Set(), // those that have a slot, and their forks
    agentIds: new Set(), // of all that it has had
    finished: { agents: 0, usd: 0 },
    answered: new Set(), // the ids of finished agents, whose results the journal must get
    journal: newJournal(),
    starting: 0, // the agents that have passed the checkpoint, and are not yet among those
    wave: newWave({ isHeld: false }), // see checkpoint.js
    longestList: 0, // in its agents' results
    hasNewList: false, // one that is much longer than any before
    goesUpToCap: false, // the user knows that it will probably get there
    waitsUntilMs: 0, // for a window to reset
    decision: undefined, // { isStopping }, while the user is asked or the run is being stopped
    isUncounted: false, // its responses report no usage
    isStopped: false, // by this mod
    wasCutShort: false, // by Claude, with requests in flight
    isEnding: false, // it was told to stop, or Claude was told of its end
    toldStatus: undefined, // how it ended, by a stop's answer or by Claude's notification
    hasEnded: false,
    savedUsd: undefined,
    outlook: undefined, // Python's last forecast
    forecast: { isRunning: false, isSlow: false, notBeforeMs: 0, agentsDone: undefined, usd: undefined },
  }
  if (!tally.runIds.includes(id)) tally.runIds.push(id)
  noteConversation(tally)
  session.tallies.set(tally.id, tally)
  // An agent that a resume continues keeps its id. It must not be taken for one of the launch that has ended.
  for (const agentId of session.runs.get(id)?.agentIds ?? []) session.agents.delete(agentId)
  session.runs.set(id, run)
  return run
}

/** Return a fan-out that has not begun. */
export function newWave({ isHeld }) {
  return { isHeld, isComingToRest: false, pilots: 0, waiting: 0, awaitedSinceMs: undefined }
}

/** Note that some work goes on in the current conversation. */
export function noteConversation(tally) {
  const { id, folder } = session.conversation
  tally.sessionId = id
  tally.conversations ??= {}
  if (folder) tally.conversations[id] = folder
}

/** Return the run with this id, taking it up again if it was launched before the mod was reloaded. */
export function runWithId(id) {
  if (session.runs.has(id)) return session.runs.get(id)
  const tally = session.leftRunning.find(candidate => candidate.live?.runId === id)
  if (!tally) return undefined
  return addRun(id, { tally, receipt: tally.live.receipt })
}

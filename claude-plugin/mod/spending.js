// Reading what the session has spent: its dollars, which meter.js shares out, and a subscription's windows.

import { beginReading, closeClaim, finishReading, openClaim } from './meter.js'
import { currentConversation, liveRuns, noteConversation, remember, save, session } from './session.js'

const READINGS_KEPT = 500

let mainClaim

/** Read the session's total, and charge its rise. `ended` is the request that has just ended, as meter.js takes it. */
export async function readTotal($, ended) {
  // Nothing may be awaited before this, or another reading would take the request's dollars.
  beginReading(session.meter, ended)
  const { startedAt } = session.meter
  let usage
  try {
    usage = await $.session.usage()
    session.usage = usage
  } finally {
    finishReading(session.meter, usage, likelyPayers())
  }
  if (usage.startedAt !== startedAt) await followConversation($)
}

/** Return who pays for a cost with no known owner. The requests that a stop cuts short are billed a moment later. */
function likelyPayers() {
  const ending = liveRuns().filter(run => run.wasCutShort)
  return (ending.length > 0 ? ending : liveRuns()).map(run => run.tally)
}

/**
 * Note that the main conversation has had the answer to its request, and whether it sends another.
 *
 * Its responses do not pass through the mod, since every streamed piece would cost CPU in every session.
 */
export async function noteMainStep($, { goesOn }) {
  if (liveRuns().length + session.launches.size > 0) await readTotal($)
  closeClaim(session.meter, mainClaim)
  mainClaim = goesOn ? openClaim(session.meter) : undefined
}

/** Do something that sends one request for no run, such as the main conversation's compaction. */
export async function spendForMain($, send) {
  await readTotal($)
  const claim = openClaim(session.meter)
  try {
    return await send()
  } finally {
    await readTotal($)
    closeClaim(session.meter, claim)
  }
}

/** Take a last reading before `/clear` or `/resume` swaps the conversation, and the client's total with it. */
export async function leaveConversation($, reason) {
  await readTotal($)
  session.meter.isClearing = reason === 'clear'
}

/** Take up the conversation that has replaced the last. The runs go on in it. */
async function followConversation($) {
  session.conversation = await currentConversation($)
  await remember($)
  for (const run of liveRuns()) {
    noteConversation(run.tally)
    save($, run)
  }
}

/** Return this moment, and what the session has cost by it. */
export function now() {
  return { atMs: Date.now(), usd: session.meter.totalUsd }
}

/**
 * Take the windows that a response reported, which the client shows only once the response is whole.
 * They were measured when its request was `sent`, so they go with the dollars of that moment.
 */
export function noteWindows(sent) {
  for (const { kind, percentUsed, resetsAt } of session.usage.rateLimits) {
    const last = session.windows[kind]
    if (sent.atMs < last?.atMs) continue // a later request has ended first
    const window = { kind, percent: percentUsed, resetsAt, ...sent }
    const first = last && last.resetsAt === resetsAt ? last.first : window
    let usdPerPercent = last?.usdPerPercent
    if (window.percent - first.percent >= 1 && window.usd > first.usd) {
      usdPerPercent = (window.usd - first.usd) / (window.percent - first.percent)
    }
    session.windows[kind] = { ...window, first, usdPerPercent }
    if (window.percent !== last?.percent) keepReading(window)
  }
}

/** Keep a reading of each window, from which Python learns what a percent is worth. Return them. */
export function keepReadings() {
  return Object.values(session.windows).map(keepReading)
}

function keepReading(window) {
  const reading = {
    kind: window.kind,
    at: window.atMs / 1000,
    session: session.conversation.id,
    percent_used: window.percent,
    resets_at: Date.parse(window.resetsAt) / 1000 || 0,
    session_usd: window.usd,
  }
  session.readings = [...session.readings, reading].slice(-READINGS_KEPT)
  return reading
}

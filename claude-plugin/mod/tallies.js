// A tally is what one piece of work has spent, over all of its launches. The cap on a run is a cap on its tally.
// Tallies are kept in the client's store for this plugin, so they outlast the session. They hold no prompt or script.
// The newest are kept whole. Of an older one only the dollars remain, under the id of each run that could be resumed.

const KEPT = 200
const META_NAME = /\bmeta\s*=\s*\{[^]*?\bname['"]?\s*:\s*(['"`])(.*?)\1/

/** Return what a Workflow call would run, as its name and a digest of its body. */
export async function workOf($, call) {
  let script = call.name ? '' : (call.script ?? '') // the client goes by scriptPath, then name, then script
  if (call.scriptPath) {
    script = await $.fs.read(call.scriptPath).catch(() => '')
  }
  const name = META_NAME.exec(script)?.[2] ?? call.name ?? ''
  const body = script.replace(META_NAME, '').replace(/\s+/g, '') || name || call.scriptPath
  return { name, body: await digest(body) }
}

async function digest(value) {
  const bytes = new TextEncoder().encode(JSON.stringify(value ?? null))
  const hash = new Uint8Array(await crypto.subtle.digest('SHA-256', bytes))
  return Array.from(hash.slice(0, 12), byte => byte.toString(16).padStart(2, '0')).join('')
}

/** Return a tally with nothing spent. */
export function newTally(id) {
  return {
    id,
    usd: 0,
    runIds: [],
    conversations: {}, // by id: the folder of each that it has run in. `sessionId` is the latest
    outcome: 'unfinished', // or 'capped', or 'completed'
    raised: {}, // by kind of cap: the limit that the user typed for this work
    lifted: [], // the kinds of cap that the user let it pass
    answeredUntilMs: {}, // by kind of window: when those two lapse
    wasWarned: false,
    fragileCosts: [], // see room.js
  }
}

/** Return the tally of a run that is resumed, or undefined if it was launched without the plugin. */
export async function resumedTally($, tallies, runId) {
  const whole = tallies.find(tally => tally.runIds.includes(runId))
  if (whole) return whole
  const usd = await $.store.get(`spent:${runId}`).catch(() => undefined)
  if (usd === undefined) return undefined
  return { ...newTally(crypto.randomUUID()), usd, runIds: [runId] }
}

/**
 * Return the tally that a launch which resumes nothing carries on, or undefined if it starts from nothing.
 * Only work that the cap has stopped in this conversation is carried on, so that Claude cannot start it afresh.
 */
export function cappedTally(tallies, { work, conversationId }) {
  return tallies.find(tally => {
    if (tally.outcome !== 'capped' || !tally.work) return false
    if (tally.sessionId !== conversationId && !tally.conversations?.[conversationId]) return false
    const hasSameName = work.name !== '' && tally.work.name === work.name
    return hasSameName || tally.work.body === work.body
  })
}

/** Return the stored tallies, newest first, and cut the oldest down to their dollars. */
export async function loadTallies($) {
  const keys = (await $.store.keys()).filter(key => !key.startsWith('spent:'))
  const values = await Promise.all(keys.map(key => $.store.get(key)))
  const tallies = values.filter(value => Array.isArray(value?.runIds))
  tallies.sort((a, b) => b.savedAtMs - a.savedAtMs)
  for (const tally of tallies.slice(KEPT)) {
    await cutDown($, tally).catch(() => {}) // the store is locked, and the next launch tries again
  }
  return tallies
}

async function cutDown($, tally) {
  for (const runId of tally.runIds) await $.store.set(`spent:${runId}`, tally.usd)
  await $.store.delete(tally.id)
}

/** Store a tally. */
export async function saveTally($, tally) {
  tally.savedAtMs = Date.now()
  await $.store.set(tally.id, tally)
}

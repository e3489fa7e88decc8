// A tally is what one piece of work has spent, over all of its launches. The cap on a run is a cap on its tally.
// Tallies are kept in the client's store for this plugin, so they outlast the session. They hold no prompt or script.
// The newest are kept whole. Of an older one only the dollars remain, under the id of each run that could be resumed.
//
// `wfsim history --forget` may not write to that store. It leaves the time in its own folder, and the mod erases.

const KEPT = 200
const FORGOTTEN_KEY = 'forgottenAtMs'
const SIZES_KEY = 'sizes' // see sizing.js
const LONGEST_SILENCE_MS = 36 * 3600 * 1000 // a live run may wait a day for a usage limit to reset
const META_NAME = /\bmeta\s*=\s*\{[^]*?\bname['"]?\s*:\s*(['"`])(.*?)\1/

/** Return what a Workflow call would run, as its name and the digests of its name and its body. */
export async function workOf($, call) {
  let script = call.name ? '' : (call.script ?? '') // the client goes by scriptPath, then name, then script
  if (call.scriptPath) {
    script = await $.fs.read(call.scriptPath).catch(() => '')
  }
  const name = META_NAME.exec(script)?.[2] ?? call.name ?? ''
  const body = script.replace(META_NAME, '').replace(/\s+/g, '') || name || call.scriptPath
  return { name, nameKey: await digest(name), body: await digest(body) }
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
    raised: {}, // by kind of cap: the higher limit that the user typed for this work
    lowered: {}, // or the lower one
    lifted: [], // the kinds of cap that the user let it pass
    answeredUntilMs: {}, // by kind of window: when those three lapse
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
    if (!conversationIdsOf(tally).includes(conversationId)) return false
    const hasSameName = isErased(tally) ? tally.work.nameKey === work.nameKey : tally.work.name === work.name
    return (work.name !== '' && hasSameName) || tally.work.body === work.body
  })
}

function conversationIdsOf(tally) {
  return [...new Set([tally.sessionId, ...Object.keys(tally.conversations ?? {}), ...(tally.conversationIds ?? [])])]
}

/** Return the stored tallies, newest first, and cut the oldest down to their dollars. */
export async function loadTallies($) {
  await eraseForgotten($)
  const tallies = await storedTallies($)
  tallies.sort((a, b) => b.savedAtMs - a.savedAtMs)
  for (const tally of tallies.slice(KEPT)) {
    await cutDown($, tally).catch(() => {}) // the store is locked, and the next launch tries again
  }
  return tallies
}

async function storedTallies($) {
  const keys = (await $.store.keys()).filter(key => !key.startsWith('spent:'))
  const values = await Promise.all(keys.map(key => $.store.get(key)))
  return values.filter(value => Array.isArray(value?.runIds))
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

/** Erase the sizes and the tallies from before the last `wfsim history --forget`. A live run's tally stays. */
export async function eraseForgotten($) {
  try {
    const atMs = await forgottenAtMs($)
    if (!atMs) return
    if ((await $.store.get(FORGOTTEN_KEY)) !== atMs) {
      await $.store.delete(SIZES_KEY)
      await $.store.set(FORGOTTEN_KEY, atMs)
    }
    for (const tally of await storedTallies($)) {
      const isLive = tally.live && Date.now() - tally.savedAtMs < LONGEST_SILENCE_MS
      if (tally.savedAtMs <= atMs && !isLive) await erase($, tally)
    }
  } catch (error) {
    $.ui.log(`Not yet erased: ${error}`, { to: 'debug' }) // the next start or launch tries again
  }
}

/** Erase a tally, but for what a cap needs of unfinished work: Claude can run the command too. */
async function erase($, tally) {
  if (tally.outcome === 'completed') return $.store.delete(tally.id)
  if (tally.outcome !== 'capped' || !tally.work) return cutDown($, tally)
  if (isErased(tally)) return

  const { id, usd, runIds, outcome, sessionId, savedAtMs } = tally
  const work = { nameKey: await digest(tally.work.name), body: tally.work.body }
  const conversationIds = conversationIdsOf(tally)
  await $.store.set(id, { ...newTally(id), usd, runIds, outcome, sessionId, savedAtMs, work, conversationIds })
}

function isErased(tally) {
  return tally.work.name === undefined
}

/** Return when the user last had wfsim forget, or 0. wfsim/store/forgetting.py writes it. */
async function forgottenAtMs($) {
  const read = async folder => Number(await $.fs.read(`${folder}/forgotten-at-ms`).catch(() => 0)) || 0
  return Math.max(0, ...(await Promise.all((await dataFolders($)).map(read))))
}

/** Return where wfsim's own folder is on each system. Asking Python would slow every session's start. */
async function dataFolders($) {
  const home = (await $.env.get('HOME')) || (await $.env.get('USERPROFILE'))
  const chosen = await $.env.get('WFSIM_DATA_DIR')
  if (chosen) return [chosen.replace(/^~(?=$|[/\\])/, () => home)]
  const parents = [await $.env.get('XDG_DATA_HOME'), await $.env.get('LOCALAPPDATA')]
  if (home) parents.push(`${home}/.local/share`, `${home}/Library/Application Support`)
  return parents.filter(Boolean).map(parent => `${parent}/wfsim`)
}

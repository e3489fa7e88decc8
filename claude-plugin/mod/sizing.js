// How large a script's agents are. Claude is asked to say so as it writes the script, and otherwise at the launch.
//
// The answers are kept by the script's digest, as numbers under the names of its stages and lists. They only inform the
// price. No cap depends on them, and a launch goes on whatever becomes of the question.

import { isOn } from './policy.js'
import { callPython } from './python.js'
import { session } from './session.js'
import { spendForMain } from './spending.js'
import * as words from './words.js'

const STORE_KEY = 'sizes'
const SCRIPTS_KEPT = 200
const LONGEST_ANSWER_MS = 30_000
const MOST_ANSWER_TOKENS = 8000

/** Return the Workflow tool's description, with the caps and the request for `expect`. Agents never see it. */
export function describeWorkflow(description) {
  return `${description}\n\n${words.forTheAuthor(session.caps)}`
}

/**
 * Return what is known of the sizes of a launch's script: `sizes`, and if the model was asked just now, the
 * `outcome` of that and its `usd`.
 */
export async function sizingOf($, event) {
  try {
    if (!isOn(session.policy.values.ask_claude)) return {}
    const kept = await keptSizes($)
    const { digest, question } = await callPython($, { moment: 'sizing', event, known: Object.keys(kept) })
    if (digest in kept) return { sizes: kept[digest] }
    if (!question) return {}

    const sizing = await askClaude($, question, event)
    // A useless answer is kept too, since another would cost as much. No answer at all has cost nothing.
    if (sizing.sizes) await keep($, digest, sizing.sizes)
    return sizing
  } catch (error) {
    if (error.isTimeout) throw error // the price would wait as long again
    $.ui.log(`No sizes: ${error}`, { to: 'debug' })
    return {}
  }
}

async function askClaude($, prompt, event) {
  const request = { model: event.model, prompt, effort: 'low', maxTokens: MOST_ANSWER_TOKENS, timeoutMs: LONGEST_ANSWER_MS }
  const result = await spendForMain($, () => $.model.complete(request))
  if (result.reason === 'aborted') return { outcome: 'late' }
  if (result.reason === 'api-error') return { outcome: 'failed' }
  const answer = { text: result.text ?? '', usage: result.usage ?? {} }
  const { sizes, usd } = await callPython($, { moment: 'sizing', event, answer })
  return { outcome: 'answered', sizes, usd }
}

async function keptSizes($) {
  return (await $.store.get(STORE_KEY).catch(() => undefined)) ?? {}
}

async function keep($, digest, sizes) {
  const newest = [...Object.entries(await keptSizes($)), [digest, sizes]].slice(-SCRIPTS_KEPT)
  await $.store.set(STORE_KEY, Object.fromEntries(newest)).catch(() => {}) // locked: the next launch asks again
}

// How large a script's agents are. Claude is asked to say so as it writes the script, and otherwise at the launch.
//
// The answers are kept by the script's digest, as numbers under the names of its stages and lists. They only inform the
// price. No cap depends on them, and a launch goes on whatever becomes of the question.

import { isOff } from './caps.js'
import { callPython } from './python.js'
import { session } from './session.js'
import { spendForMain } from './spending.js'
import * as words from './words.js'

const STORE_KEY = 'sizes'
const SCRIPTS_KEPT = 200
const LONGEST_ANSWER_MS = 30_000
const LONGEST_PYTHON_MS = 15_000
const MOST_ANSWER_TOKENS = 8000

/** Return the Workflow tool's description, with the caps and the request for `expect`. Agents never see it. */
export function describeWorkflow(description) {
  return `${description}\n\n${words.forTheAuthor(session.caps)}`
}

/**
 * Return what is known of the sizes of a Workflow call's script: `sizes`, and if the model was asked just now, how
 * that went as `asked`, which is { outcome, usd }.
 */
export async function sizingOf($, call) {
  try {
    if (await isAskingOff($)) return {}
    const kept = await keptSizes($)
    const { digest, question } = await callPython($, await requestFor($, call, kept), LONGEST_PYTHON_MS)
    if (digest in kept) return { sizes: kept[digest] }
    if (!question) return {}

    const { sizes, ...asked } = await askClaude($, question)
    // A useless answer is kept too, since another would cost as much. No answer at all has cost nothing.
    if (sizes) await keep($, digest, sizes)
    return { sizes, asked }
  } catch (error) {
    $.ui.log(`No sizes: ${error}`, { to: 'debug' })
    return {}
  }
}

async function isAskingOff($) {
  const variable = (await $.env.get('WFSIM_ASK_CLAUDE'))?.trim()
  const text = variable || String(session.options.ask_claude ?? '').trim()
  return text !== '' && (isOff(text) || ['false', 'no', '0'].includes(text.toLowerCase()))
}

async function requestFor($, { script, scriptPath, name, args }, kept) {
  const event = { tool_input: { script, scriptPath, name, args }, cwd: await $.session.cwd() }
  event.model = await $.session.model()
  return { moment: 'launch', event, known: Object.keys(kept) }
}

async function askClaude($, prompt) {
  const model = await $.session.model()
  const request = { model, prompt, effort: 'low', maxTokens: MOST_ANSWER_TOKENS, timeoutMs: LONGEST_ANSWER_MS }
  const result = await spendForMain($, () => $.model.complete(request))
  if (result.reason === 'aborted') return { outcome: 'late' }
  if (result.reason === 'api-error') return { outcome: 'failed' }
  const answer = { moment: 'answer', text: result.text ?? '', usage: result.usage, model, cwd: await $.session.cwd() }
  const { sizes, usd } = await callPython($, answer, LONGEST_PYTHON_MS)
  return { outcome: 'answered', sizes, usd }
}

async function keptSizes($) {
  return (await $.store.get(STORE_KEY).catch(() => undefined)) ?? {}
}

async function keep($, digest, sizes) {
  const newest = [...Object.entries(await keptSizes($)), [digest, sizes]].slice(-SCRIPTS_KEPT)
  await $.store.set(STORE_KEY, Object.fromEntries(newest)).catch(() => {}) // locked: the next launch asks again
}

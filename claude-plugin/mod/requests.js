// The requests of a run: each waits for the cap, and is then charged to its agent.

import { agentWithId, makeFragile, noteTools, reviveAgent } from './agents.js'
import { stopForFault } from './guard.js'
import { holdResult, holdSideRequest, holdStep, stallMs } from './hold.js'
import { follow } from './progress.js'
import { liveRuns, session, wakeAgents } from './session.js'
import { noteWindows, now, readTotal, spendForMain } from './spending.js'
import * as words from './words.js'

const TOOLS_WITH_A_REQUEST = ['WebSearch', 'WebFetch']

/** Handle an agent's request to the model, and pass its response on. An agent of no run is only metered. */
export async function* step($, request, next) {
  const agent = await agentWithId($, request.agentId)
  if (!agent) return yield* metered($, undefined, request, next)

  follow($)
  reviveAgent(agent)
  if (!agent.hasStarted) agent.isIsolated = (await $.session.cwd()).includes(agent.run.id) // a worktree's name has it
  if (agent.isIsolated) makeFragile(agent)
  await readTotal($)
  yield* holdStep($, agent, next)
  try {
    if (next.signal.aborted) return yield* next(request) // it is never sent
    return yield* metered($, agent, request, next)
  } finally {
    agent.requests -= 1
    wakeAgents()
  }
}

/** Send a request, pass its response on, and charge it. */
async function* metered($, agent, request, next) {
  const payer = agent ?? session.meter.main
  const charge = ended => readTotal($, ended).catch(error => stopForFault($, agent?.run, error))
  const sent = now()
  let isCharged = false
  let result
  try {
    const response = next(request)
    for await (const chunk of response) {
      if (chunk.kind === 'stop') {
        isCharged = true
        await charge({ payer, tokens: chunk.usage })
      }
      yield chunk
    }
    result = await response.result
    return result
  } finally {
    // A response that was not streamed has no `stop`, nor has one that was cut short. Both are billed.
    await charge(isCharged ? undefined : { payer, tokens: result?.usage })
    if (agent && result) {
      noteWindows(sent)
      noteTools(agent, result.toolUses)
      checkUsage($, agent.run, result)
    }
  }
}

/** Tell the user at once if an answer reports no input. The client then has no price for it, and no cap can count. */
function checkUsage($, run, { usage, answer, toolUses }) {
  const hasAnswered = usage || answer || toolUses.length > 0
  const read = usage && usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens
  if (!hasAnswered || read > 0 || run.isUncounted) return
  run.isUncounted = true
  $.ui.log(words.uncounted(run, session.caps))
}

/** Handle a compaction, whose request is no step of its agent. */
export async function compact($, compaction, next) {
  const agent = await agentWithId($, compaction.agentId)
  if (!agent) return spendForMain($, () => next(compaction))

  await readTotal($)
  // Nothing here shows the client a sign of life. So after a while the agent goes on uncompacted, to be held there.
  const mayGo = await holdSideRequest($, agent, { mostMs: (await stallMs($)) / 2, next })
  if (!mayGo || next.signal.aborted) return { skip: words.CAP_REACHED }
  agent.startsOver = true
  agent.requests += 1
  try {
    return await next(compaction)
  } finally {
    agent.requests -= 1
    await readTotal($, { payer: agent })
    wakeAgents()
  }
}

/** Handle the permission check of a tool that sends a request of its own. The verdict stays the client's. */
export async function checkTool($, check, next) {
  const agent = await agentWithId($, check.agentId)
  if (agent) {
    await readTotal($)
    await holdSideRequest($, agent, { next })
  }
  return next(check)
}

/** Handle the end of a tool call: charge the request that it has sent, if any, and keep its agent from the next. */
export async function finishTool($, event, next) {
  const agent = session.agents.get(event.agent_id)
  if (TOOLS_WITH_A_REQUEST.includes(event.tool_name) && liveRuns().length > 0) {
    await readTotal($, { payer: agent ?? session.meter.main })
  }
  if (agent && event.tool_name !== 'StructuredOutput') await holdResult($, agent, next) // that one ends its agent
  return next(event)
}

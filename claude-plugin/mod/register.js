// The mod: the part of the plugin that runs inside Claude Code. This file ties the client's events to the rest.
//
// The client skips a hook that throws, and carries on. So each hook that the cap rests on says what happens then.

import { addAgent, finishAgent } from './agents.js'
import { passCheckpoint } from './checkpoint.js'
import { COMMAND, runCommand } from './command.js'
import { FAILURE, cutIfDue, failIfDue, refuseRequest } from './failing.js'
import { noteStop, stopForFault } from './guard.js'
import { answerNap, waitFor } from './hold.js'
import { prepare, withInstalledCommand } from './install.js'
import { checkLaunch, launch, runOfSpawn } from './launch.js'
import { limitsIn } from './policy.js'
import { leave, noteNews, waitForBills } from './progress.js'
import { checkTool, compact, finishTool, step } from './requests.js'
import { drawFigures, drawPrice, drawStatus } from './screen.js'
import { liveRuns, openSession, session } from './session.js'
import { describeWorkflow } from './sizing.js'
import { leaveConversation, noteMainStep, readTotal } from './spending.js'
import * as words from './words.js'

const LAST_WAIT_MS = 10_000

export function register(on, options) {
  session.options = options

  on('session.start', async ($, event, next) => {
    prepare($)
    await openSession($)
    await $.command.register(COMMAND).catch(error => $.ui.log(String(error), { to: 'debug' }))
    return next(event)
  })

  on('session.end', async ($, event, next) => {
    if (event.reason === 'clear' || event.reason === 'resume') {
      await leaveConversation($, event.reason)
    } else {
      await leave($)
    }
    return next(event)
  })

  on('skill.prompt', { skill: 'wfsim:price' }, async ($, skill, next) => {
    const { text } = await next(skill)
    return { text: await withInstalledCommand($, text) }
  })

  followLaunches(on)
  holdRequests(on)
  followTurns(on)
  meetTheUser(on)
}

function followLaunches(on) {
  on('tool.describe', { tool: 'Workflow' }, async ($, tool, next) => {
    await openSession($)
    const described = await next(tool)
    return { ...described, description: describeWorkflow(described.description) }
  })

  on('tool.call', { tool: 'Workflow' }, async ($, call, next) => launch($, call, next)).catch(($, call, next) => {
    const isLimited = session.caps.length > 0 || !session.policy || limitsIn(session.policy).length > 0
    if (isLimited && !next.signal.aborted) $.ui.log(words.launchNotFollowed(causeOf(next)))
    return next(call)
  })

  // Claude can stop a run and launch it again in one breath, before the client has recorded the stop.
  on('tool.call', { tool: 'TaskStop' }, async ($, call, next) => {
    const answer = await next(call)
    const run = liveRuns().find(live => live.receipt.taskId === answer.result?.task_id)
    if (run?.receipt.taskId && !run.isStopped) await noteStop($, run)
    return answer
  }).catch(($, call, next) => next(call))

  on('agent.spawn', async ($, spawn, next) => {
    if (!spawn.workflow) return next(spawn)
    const run = await runOfSpawn($, spawn)
    const isPilot = await passCheckpoint($, run, next)
    try {
      const spawned = await next(spawn)
      if (spawned.agentId) addAgent(spawned.agentId, run, { label: spawn.description, isPilot })
      return spawned
    } finally {
      run.starting -= 1
    }
  }).catch(($, spawn, next) => next(spawn)) // the agent is then found by its run's journal

  on('prompt.submit', async ($, prompt, next) => {
    noteNews(prompt.text)
    return next(prompt)
  }).catch(($, prompt, next) => next(prompt))
}

function holdRequests(on) {
  // Only agents' steps have an `agentId`. A streamed piece costs far more CPU inside a hook than past one.
  on('turn.step', { agentId: /./ }, async function* ($, request, next) {
    await openSession($)
    return yield* step($, request, next)
  }).catch(async function* ($, request, next) {
    await failSafe($, request.agentId, next)
    return yield* next(request)
  })

  on('session.compact', async ($, compaction, next) => {
    await openSession($)
    return compact($, compaction, next)
  }).catch(async ($, compaction, next) => {
    await failSafe($, compaction.agentId, next)
    return next(compaction)
  })

  on('tool.check', { tool: ['WebSearch', 'WebFetch'] }, checkTool).catch(async ($, check, next) => {
    await failSafe($, check.agentId, next)
    return next(check)
  })

  on('classic.PostToolUse', finishTool).catch(($, event, next) => next(event))

  on('tool.check', { tool: 'Workflow' }, async ($, check, next) => {
    return check.tool_use_id ? checkLaunch($, check, next) : answerNap($, check, next)
  }).catch(($, check, next) => next(check))
}

function followTurns(on) {
  on('turn.start', async ($, turn, next) => {
    await openSession($)
    if (!turn.agentId) {
      await cutIfDue($, turn)
      await readTotal($) // it may be another conversation's by now
      await noteMainStep($, { goesOn: true })
    }
    return next(turn)
  })

  on('classic.PostToolBatch', async ($, event, next) => {
    if (!event.agent_id) await noteMainStep($, { goesOn: true })
    return next(event)
  }).catch(($, event, next) => next(event))

  on('turn.complete', async ($, turn, next) => {
    const agent = session.agents.get(turn.agentId)
    if (agent) finishAgent(agent, { hasAnswered: turn.reason === 'answer' })
    if (!turn.agentId) {
      await noteMainStep($, { goesOn: false })
      await waitForBills($, next)
      failIfDue($)
    }
    return next(turn)
  })

  on('http.fetch', { init: { body: FAILURE } }, refuseRequest).catch(($, request, next) => next(request))
}

function meetTheUser(on) {
  on('command.run', { command: 'wfsim' }, runCommand)
  on('ui.render', { component: 'Ask' }, drawPrice)
  on('ui.render', { component: 'AskUserQuestion' }, drawFigures)
  on('ui.render', { component: 'StatusLine' }, drawStatus)
}

/** After a hook has failed before its request went out: stop the agent's run if it has a cap, and wait for that. */
async function failSafe($, agentId, next) {
  if (next.called || next.signal.aborted) return
  const run = session.agents.get(agentId)?.run
  await stopForFault($, run, causeOf(next))
  await waitFor($, () => !run?.isStopped || next.signal.aborted, { mostMs: LAST_WAIT_MS, next })
}

function causeOf(next) {
  return next.error.message ?? next.error.kind
}

// The agents of the runs, and the forks in which they run skills: whose each is, and how far it has come.

import { readJournal } from './files.js'
import { noteCost } from './room.js'
import { liveRuns, runWithId, session, wakeAgents } from './session.js'

const SHORT_LIST = 3
const FIRST_WORD = /\p{L}{1,20}/u
const STATELESS_TOOL = /^(Read|Write|Edit|Glob|Grep|Bash|PowerShell|ToolSearch|WebFetch|WebSearch|mcp__.*)$/

/** Start to follow an agent of a run, or a fork of its agent `parent`. Return it. */
export function addAgent(id, run, { label, parent, isPilot = false }) {
  const agent = session.agents.get(id) ?? {
    id,
    run,
    parent,
    owner: parent ?? run.tally, // who pays what it pays
    usd: 0,
    kind: '',
    isPilot, // see checkpoint.js
    longestList: 0, // in its result
    isIsolated: false, // it works in a worktree
    startsOver: false, // on a resume
    isFragile: false, // see room.js
    hasRoom: false,
    hasStarted: false,
    holds: 0, // how many of its requests are held
    requests: 0, // how many are in flight
  }
  if (label) agent.kind = FIRST_WORD.exec(label)?.[0] ?? '' // `fix:a.py` and `fix:b.py` will cost about the same
  session.agents.set(id, agent)
  run.agents.add(agent)
  run.agentIds.add(id)
  if (parent) makeFragile(parent) // a fork can start before the response that calls it has ended
  return agent
}

/** Return the agent with this id, or undefined if it works for no run. */
export async function agentWithId($, id) {
  if (!id) return undefined
  if (session.agents.has(id)) return session.agents.get(id) ?? undefined
  if (liveRuns().length + session.leftRunning.length === 0) return undefined

  // The client announces no fork, no retry of a stalled agent, and no agent from before a reload.
  const listed = (await $.agent.list()).find(agent => agent.id === id)
  if (listed) {
    const parent = await agentWithId($, listed.parentId)
    if (parent) return addAgent(id, parent.run, { parent })
    session.agents.set(id, null)
    return undefined
  }
  const run = await runThatStarted($, id)
  return run && addAgent(id, run, {})
}

async function runThatStarted($, agentId) {
  for (const { live } of session.leftRunning) {
    if (live) runWithId(live.runId)
  }
  const runs = liveRuns()
  for (const run of runs) {
    await readJournal($, run.journal, run.receipt.folder)
    if (run.journal.started.has(agentId)) return run
  }
  // The client lists every agent but a workflow's, so this one's journal is behind. It must not go unheld.
  return runs.at(-1)
}

/** Note that an agent has ended its turn. */
export function finishAgent(agent, { hasAnswered }) {
  const { run } = agent
  run.agents.delete(agent)
  if (hasAnswered) noteCost(agent)
  if (hasAnswered && !agent.parent) {
    run.answered.add(agent.id)
    run.finished.agents += 1
    run.finished.usd += agent.usd
    if (agent.longestList > Math.max(SHORT_LIST, 2 * run.longestList)) run.hasNewList = true
    run.longestList = Math.max(run.longestList, agent.longestList)
  }
  wakeAgents()
}

/** Note that an agent is about to send a request. One that has ended its turn can be given another. */
export function reviveAgent(agent) {
  agent.run.agents.add(agent)
  agent.run.answered.delete(agent.id)
}

/** Note that a resume would start an agent again, with all of its work still before it. */
export function makeFragile(agent) {
  agent.startsOver = true
  agent.isFragile = true
}

/** Note the tools that an agent calls. A resume continues it only if none of them leaves state in the client. */
export function noteTools(agent, toolUses) {
  for (const { name, input } of toolUses) {
    if (name === 'StructuredOutput') {
      agent.startsOver = true // but it has nearly finished
      agent.longestList = longestListIn(input)
    } else if (!STATELESS_TOOL.test(name) || input?.run_in_background) {
      makeFragile(agent)
    }
  }
}

function longestListIn(value) {
  if (typeof value !== 'object' || value === null) return 0
  const own = Array.isArray(value) ? value.length : 0
  return Object.values(value).reduce((longest, part) => Math.max(longest, longestListIn(part)), own)
}

/** Tell whether any of a run's requests is in flight. */
export function isRequesting(run) {
  return [...run.agents].some(agent => agent.requests > 0)
}

/** Tell whether every agent of a run is held, or waits for a fork that is. */
export function isAtRest(run) {
  const agents = [...run.agents]
  if (run.starting > 0) return false
  const parents = new Set(agents.map(agent => agent.parent))
  return agents.every(agent => agent.requests === 0 && (agent.holds > 0 || parents.has(agent)))
}

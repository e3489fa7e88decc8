// Whether a cap leaves room for an agent to finish.
//
// A resume continues most agents where a stop left them. But it starts an agent again if that works in a worktree, or
// has used a tool that leaves state behind, such as a skill. Such an agent is fragile: a stop throws its work away.
//
// Waiting loses nothing. So an agent that is new, or has just become fragile, waits unless the cap has room for the
// fragile ones to cost much. A stop is dearer, so the run is stopped for want of room only if finished agents of the
// same kind show that there is none.

import { MARGIN } from './caps.js'
import { median, sum } from './meter.js'

const COSTS_KEPT = 40
const UNKNOWN_AGENT_USD = 10 // a high cost for an agent that edits code, on the default model

/** Return the workflow's agent for which an agent works: itself, unless it is a fork. */
export function principalOf(agent) {
  return agent.parent ? principalOf(agent.parent) : agent
}

/** Tell whether an agent has yet to be given room. */
export function needsRoom(agent) {
  return !agent.hasStarted || (agent.isFragile && !agent.hasRoom)
}

/** Return the fragile agents of a run that have been given room. */
export function fragileAtWork(run) {
  return [...run.agents].filter(agent => agent.hasRoom)
}

/** Keep what a finished agent cost, with its tally, if it was fragile. */
export function noteCost(agent) {
  if (!agent.hasRoom) return
  const { tally } = agent.run
  tally.fragileCosts = [...(tally.fragileCosts ?? []), { kind: agent.kind, usd: agent.usd }].slice(-COSTS_KEPT)
}

/** Return what a fragile agent will probably still cost, or 0 if none of its kind has finished. */
export function probableUsd(agent) {
  if (!agent.isFragile) return 0
  return Math.max(0, (median(costsOf(agent.run, agent.kind)) ?? 0) - agent.usd)
}

/** Tell whether an agent may go ahead while a cap leaves `leftUsd`. */
export function hasRoomFor(agent, leftUsd) {
  if (probableUsd(agent) > leftUsd + MARGIN) return false
  if (fragileAtWork(agent.run).length === 0) return true
  const running = [...agent.run.agents].filter(other => !other.parent && !needsRoom(other))
  return sum([agent, ...running].map(stillToSpendUsd)) <= leftUsd + MARGIN
}

/** Return what to set aside for an agent: a high figure if it is fragile, and otherwise the run's mean. */
function stillToSpendUsd({ run, kind, usd, isFragile }) {
  if (!isFragile) {
    if (run.finished.agents === 0) return 0
    return Math.max(0, run.finished.usd / run.finished.agents - usd)
  }
  let costs = costsOf(run, kind)
  if (costs.length === 0) costs = costsOf(run)
  const highUsd = costs.length > 0 ? Math.max(...costs) : UNKNOWN_AGENT_USD
  return usd <= highUsd + MARGIN ? highUsd - usd : usd // one that has outrun all others may cost as much again
}

/** Return what the finished fragile agents cost: those of one kind, or else all. */
function costsOf(run, kind) {
  const costs = run.tally.fragileCosts ?? []
  return costs.filter(cost => kind === undefined || cost.kind === kind).map(cost => cost.usd)
}

// Whether a cap leaves room for an agent to finish.
//
// A resume continues most agents where a stop left them. But an agent in a worktree starts again, and so does the fork
// in which an agent runs a skill, with that agent. Both are fragile: a stop throws away what they have spent.
//
// Waiting loses nothing, so a new agent waits unless the cap has room for the fragile ones to cost much. A stop is
// dearer, so the run is stopped for want of room only if finished agents of the same kind show that there is none.

import { MARGIN } from './caps.js'
import { median, sum } from './meter.js'

const COSTS_KEPT = 40
const UNKNOWN_AGENT_USD = 10 // a high cost for an agent that edits code, on the default model

/** Tell whether a stop would throw away what an agent has spent. A fork of such an agent is lost as part of it. */
export function isFragile(agent) {
  if (!agent.parent) return agent.isIsolated
  return !agent.parent.parent && !agent.parent.isIsolated
}

/** Return the agents of a run whose work a stop would throw away now. */
export function fragileAtWork(run) {
  return [...run.agents].filter(agent => agent.hasStarted && isFragile(agent))
}

/** Keep what a finished agent cost, with its tally, if it was fragile. */
export function noteCost(agent) {
  if (!isFragile(agent)) return
  const { tally } = agent.run
  tally.fragileCosts = [...(tally.fragileCosts ?? []), { kind: agent.kind, usd: agent.usd }].slice(-COSTS_KEPT)
}

/** Return what a fragile agent will probably cost, or 0 if none of its kind has finished. */
export function probableUsd(agent) {
  return isFragile(agent) ? (median(costsOf(agent.run, agent.kind)) ?? 0) : 0
}

/** Tell whether an agent may start while a cap leaves `leftUsd`. */
export function hasRoom(agent, leftUsd) {
  if (probableUsd(agent) > leftUsd + MARGIN) return false
  if (agent.parent && !isFragile(agent)) return true // its parent has the room
  if (fragileAtWork(agent.run).length === 0) return true
  const running = [...agent.run.agents].filter(other => other.hasStarted)
  return sum([agent, ...running].map(stillToSpendUsd)) <= leftUsd + MARGIN
}

/** Return what to set aside for an agent: a high figure if it is fragile, and otherwise the run's mean. */
function stillToSpendUsd(agent) {
  const { run, kind, usd } = agent
  if (!isFragile(agent)) {
    if (agent.parent || run.finished.agents === 0) return 0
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

// With nobody watching, a job whose workflow was stopped or refused must fail, or a CI job passes with no work done.
//
// A mod cannot set the client's exit code. But a turn whose request is refused ends in an error, with the mod's words
// in its result. So Claude first has its say, and may shrink the workflow and finish it. If it ends its turn with the
// failure standing, the mod makes it go on, and refuses that request.

import { liveRuns, session } from './session.js'

/** Only a request that holds these words reaches the mod, so that no other answer is streamed through it. */
export const FAILURE = /wfsim (stopped|refused) the workflow: /

const failures = new Map() // by the workflow's name
let refusal

/** Note that a workflow was 'stopped' or 'refused'. */
export function noteFailure(how, name, reason) {
  if (!session.isAttended) failures.set(name, `wfsim ${how} the workflow: ${reason}`)
}

/** Note that a workflow has run to its end after all. */
export function noteSuccess(name) {
  failures.delete(name)
}

/** Handle the end of Claude's turn. */
export async function endTurn($, event, next) {
  const result = await next(event)
  const isAtWork = liveRuns().some(run => !run.isStopped && !run.isEnding)
  if (failures.size === 0 || isAtWork || result.block) return result
  refusal = [...failures.values()].join('\n')
  failures.clear()
  return { ...result, block: refusal }
}

/** Handle a request that has the words of a failure in it. */
export function refuseRequest($, request, next) {
  if (refusal === undefined || next.origin.plugin !== 'engine') return next(request)
  const deny = refusal
  refusal = undefined
  return { deny }
}

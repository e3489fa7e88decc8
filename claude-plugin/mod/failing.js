// With nobody watching, a job whose workflow was stopped or refused must fail, or a CI job passes with no work done.
//
// A mod cannot set the client's exit code. But a turn whose request is refused ends in an error, with the mod's words
// in its result. So Claude first has its say, and may shrink the workflow and finish it. If its turn ends with the
// failure standing, the mod starts one more turn, and refuses its request.
//
// Under managed settings, only the organization's own mods see requests. Then the mod starts another turn and cuts it
// off. That fails too, but its result has no words.

import { liveRuns, session } from './session.js'

/** Only a request that holds these words reaches the mod, so that no other answer is streamed through it. */
export const FAILURE = /wfsim (stopped|refused) the workflow: /

const failures = new Map() // by the workflow's name
let ending // { text, means }, where the means is 'refuse' or 'cut'

/** Note that a workflow was 'stopped' or 'refused'. */
export function noteFailure(how, name, reason) {
  if (!session.isAttended) failures.set(name, `wfsim ${how} the workflow: ${reason}`)
}

/** Note that a workflow has run to its end after all. */
export function noteSuccess(name) {
  failures.delete(name)
}

/** At the end of Claude's turn: start the turn that fails, if a failure stands and no run is at work. */
export function failIfDue($) {
  if (ending) {
    ending.means = 'cut'
  } else if (failures.size > 0 && liveRuns().every(run => run.isStopped || run.isEnding)) {
    ending = { text: [...failures.values()].join('\n'), means: 'refuse' }
    failures.clear()
  }
  if (ending) $.prompt.submit({ text: ending.text }).catch(() => {})
}

/** Handle a request that has the words of a failure in it. */
export function refuseRequest($, request, next) {
  if (!ending || next.origin.plugin !== 'engine') return next(request)
  const deny = ending.text
  ending = undefined
  return { deny }
}

/** At the start of Claude's turn: cut it off, if that is the only way left to fail. */
export async function cutIfDue($, { turnId }) {
  if (ending?.means !== 'cut') return
  ending = undefined
  await $.turn.abort({ turnId })
}

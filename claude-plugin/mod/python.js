// The calls to wfsim itself, which forecasts, finds the words and stores runs. The cap depends on none of them.

import { runLauncher, wfsimCommand } from './install.js'
import { capsOf, isAttended, sayOnce, session } from './session.js'
import * as words from './words.js'

const PATIENT_MS = 45_000
const WHILE_USER_WAITS_MS = 10_000

/**
 * Return what `wfsim plugin` says of a run at one moment, or {} if it is missing, slow or broken.
 * wfsim/plugin/messages.py describes both the request and the reply.
 */
export async function askPython($, moment, run, cap) {
  try {
    const request = await requestFor($, moment, run, cap)
    const timeoutMs = cap && request.is_attended ? WHILE_USER_WAITS_MS : PATIENT_MS
    const reply = await callPython($, request, timeoutMs)
    session.readings = session.readings.filter(reading => !request.readings.includes(reading))
    return { ...reply }
  } catch (error) {
    if (!run.outlook) sayOnce($, words.pythonFailed(error, { hasCaps: session.caps.length > 0 }))
    return {}
  }
}

/** Return what `wfsim plugin` replies to a request. Throws if it is missing, slow or broken. */
export async function callPython($, request, timeoutMs) {
  const command = [...(await wfsimCommand($)), 'plugin']
  const child = await $.process.run(command, { stdin: JSON.stringify(request), timeoutMs })
  if (child.exitCode !== 0) throw new Error(child.stderr.trim().split('\n').at(-1) || 'wfsim failed')
  return JSON.parse(child.stdout)
}

/** Have a run stored by a process that outlives the session. */
export async function tellPythonLater($, run) {
  const request = await requestFor($, 'end', run)
  await runLauncher($, 'later', JSON.stringify(request)).catch(() => {})
}

async function requestFor($, moment, run, cap) {
  const caps = capsOf(run.tally)
  return {
    moment,
    name: run.receipt.name,
    run_id: run.id,
    folder: run.receipt.folder,
    transcript: `${session.conversation.folder}.jsonl`,
    session_id: run.tally.sessionId,
    launch_session_id: run.receipt.sessionId ?? run.tally.sessionId,
    call_id: run.receipt.callId,
    sizes: run.receipt.sizes,
    spent_usd: run.tally.usd,
    has_completed: run.tally.outcome === 'completed',
    has_earlier_launches: run.receipt.earlierUsd > 0,
    is_attended: await isAttended($),
    caps,
    cap: caps.find(binding => binding.kind === cap?.kind) ?? cap,
    needed_usd: cap?.neededUsd,
    windows: Object.fromEntries(session.usage.rateLimits.map(window => [window.kind, window.percentUsed])),
    readings: session.readings,
  }
}

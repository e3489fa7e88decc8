// The calls to wfsim itself, which prices, forecasts and stores runs. The cap depends on none of them.
//
// One process answers them in turn, a line of JSON for each. It lives from a launch until its run is billed.
// wfsim/plugin/messages.py describes the requests and the replies.

import { waitForJournal } from './hold.js'
import { runLauncher, wfsimCommand } from './install.js'
import { capsOf, session } from './session.js'

const PATIENT_MS = 45_000
const STDERR_CHARS_KEPT = 2000

const python = {
  token: undefined, // of the process
  queue: Promise.resolve(), // kept once the last request has its reply
  requests: 0, // how many have none yet
}

/** Return what wfsim replies to a request. Throws if it is missing, slow or broken. */
export function callPython($, request, timeoutMs = PATIENT_MS) {
  python.requests += 1
  const reply = python.queue.then(() => exchange($, request, timeoutMs)).finally(() => {
    python.requests -= 1
  })
  python.queue = reply.catch(() => {})
  return reply
}

async function exchange($, request, timeoutMs) {
  const { readings } = session
  const line = `${JSON.stringify({ ...request, readings })}\n`
  const command = { argv: [...(await wfsimCommand($)), 'plugin'], cwd: await $.session.root() }
  const { promise: tooLate, reject } = Promise.withResolvers()
  const timeout = Object.assign(new Error(`wfsim gave no answer in ${timeoutMs / 1000} s`), { isTimeout: true })
  const timer = $.clock.after(timeoutMs, () => reject(timeout))
  let reply
  try {
    python.token ??= await start($, command)
    const answer = python.token ? answerTo($, python.token, line) : answerOnce($, command, line, timeoutMs)
    reply = JSON.parse(await Promise.race([answer, tooLate]))
  } catch (error) {
    await end($) // the next request starts another
    throw error
  } finally {
    timer.cancel()
  }
  session.readings = session.readings.filter(reading => !readings.includes(reading))
  if (reply.error) throw new Error(reply.error)
  return reply
}

/** Return the token of a new process, or undefined if the client is too old to keep one open. */
async function start($, command) {
  try {
    return (await $.process.open({ ...command, env: await $.process.hookEnv() })).token
  } catch (error) {
    if (error instanceof TypeError) return undefined
    throw error
  }
}

async function answerOnce($, { argv, cwd }, stdin, timeoutMs) {
  const child = await $.process.run(argv, { cwd, stdin, timeoutMs })
  if (child.exitCode !== 0) throw failure(child.stderr)
  return child.stdout
}

function failure(stderr) {
  return new Error(stderr.trim().split('\n').at(-1) || 'wfsim ended without an answer')
}

async function answerTo($, token, line) {
  await $.process.send({ token, text: line }).catch(() => {}) // it has ended, and its last words follow
  let stdout = ''
  let stderr = ''
  while (!stdout.endsWith('\n')) {
    const piece = await $.process.read({ token })
    if (piece.exit) throw failure(stderr)
    if (piece.stream === 'stdout') {
      stdout += piece.text
    } else {
      stderr = (stderr + piece.text).slice(-STDERR_CHARS_KEPT)
    }
  }
  return stdout
}

async function end($) {
  const { token } = python
  python.token = undefined
  if (token) await $.process.close({ token }).catch(() => {})
}

/** End the process, unless a launch or a run still needs it. */
export async function releasePython($) {
  const runs = [...session.runs.values()]
  const isNeeded = python.requests + session.launches.size + session.closing.size > 0 || runs.some(run => !run.hasEnded)
  if (!isNeeded) await end($)
}

/** Return what wfsim says of a run at one moment. `matter` is the cap or limit that a question or a stop is about. */
export async function askPython($, moment, run, { matter, timeoutMs } = {}) {
  const request = requestFor(moment, run, matter)
  // What is spent by now must be in the run's files, or the forecast would count it again.
  if (moment !== 'end') await waitForJournal($, run)
  return callPython($, request, timeoutMs)
}

/** Have a run stored by a process that outlives the session. */
export async function tellPythonLater($, run) {
  const request = { ...requestFor('end', run), readings: session.readings }
  await runLauncher($, 'later', `${JSON.stringify(request)}\n`).catch(() => {})
}

/** Return the caps on some work, as wfsim takes them. */
export function capsForPython(tally) {
  return capsOf(tally).map(({ kind, limit, used, endsAtMs }) => {
    return { kind, limit, used, resets_in_s: endsAtMs && Math.max(0, endsAtMs - Date.now()) / 1000 }
  })
}

function requestFor(moment, { receipt, tally }, matter) {
  return {
    moment,
    name: receipt.name,
    folder: receipt.folder,
    transcript: `${session.conversation.folder}.jsonl`,
    session_id: receipt.sessionId ?? tally.sessionId,
    call_id: receipt.callId,
    sizes: receipt.sizes,
    spent_usd: tally.usd,
    earlier_usd: receipt.earlierUsd,
    has_completed: tally.outcome === 'completed',
    caps: capsForPython(tally),
    limits: receipt.limits,
    approved: receipt.approved,
    about: matter?.kind,
    is_early: matter?.isEarly,
    windows: Object.fromEntries(session.usage.rateLimits.map(window => [window.kind, window.percentUsed])),
  }
}

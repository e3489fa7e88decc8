// The few words that must be said without Python. wfsim/plugin/wording.py has the full ones.

import { isWindow } from './caps.js'
import { sum } from './meter.js'

export const STOP = 'Stop'
export const GO_ON = 'Go on'
export const STOP_LATER = 'Stop once those have finished'
export const KEEP_CAP = 'Keep the cap'
export const USE_SETTINGS = 'Use the new settings'
export const NO_CAP = 'Launch without it'
export const LAUNCH_NOT_SEEN = 'the plugin did not see its launch'
export const CAP_REACHED = 'This run has reached its cap.'

const SCOPES = {
  run: 'a run',
  session: 'a session',
  five_hour: 'of the five-hour window',
  seven_day: 'of the weekly window',
}
const ONLY_THE_USER =
  'Tell the user. Only they may raise the cap: unless they ask, do not change it, relaunch, or do the work another way.'

function usd(amount) {
  const places = amount > 0 && amount < 0.01 ? 4 : 2
  return `$${amount.toFixed(places).replace(/\.00$/, '')}`
}

function counted(count, noun) {
  return count === 1 ? `1 ${noun}` : `${count} ${noun}s`
}

/** Return a cap as `$50 a run` or `80% of the weekly window`. */
function capText({ kind, limit }) {
  const amount = isWindow(kind) ? `${limit}%` : usd(limit)
  return `${amount} ${SCOPES[kind]}`
}

/** Return text from a script or an error as one short, printable line. */
export function oneLine(text, most) {
  return String(text).replace(/[\p{C}\s]+/gu, ' ').trim().slice(0, most)
}

function causeOf(error) {
  return oneLine(error?.message ?? error, 300).replace(/\.$/, '')
}

/** A run can be resumed only in a conversation that it has run in. */
function howToGoOn(cap, tally) {
  const conversation = tally.sessionId ? `\`claude --resume ${tally.sessionId}\`` : 'its conversation'
  return `To go on, raise ${cap.setting}, and ask Claude to resume run ${tally.runIds.at(-1)} in ${conversation}.`
}

export function forTheAuthor(caps) {
  const request =
    'So that wfsim can price the run, give each agent() the option `expect: {tool_calls: N, minutes: N}` for a typical ' +
    'agent (the median one makes 15 calls in 4 minutes), and put the likely length of each list that an agent returns ' +
    'in `meta.expect` by its field name, as in `{files: 400}`.'
  const readable = caps.filter(cap => cap.limit !== undefined)
  if (readable.length === 0) return request
  return `The user has capped workflows at ${readable.map(capText).join(' and ')}, so size the work to fit. ${request}`
}

export function capsInForce(caps, earlierUsd) {
  const line = `Cap: ${caps.map(capText).join(', ')}.`
  if (earlierUsd === 0) return line
  return `${line} Earlier launches of this workflow spent ${usd(earlierUsd)}, which counts.`
}

export function unmeasured(cap) {
  return `Your cap of ${capText(cap)} is not in force: Claude Code reports no such figure in this session.`
}

export function unreadable(cap) {
  const example = isWindow(cap.kind) ? 'a percent such as 80' : 'dollars such as 50'
  return `Your cap cannot be read: ${cap.setting} is "${oneLine(cap.text, 40)}". Write ${example}, or "none".`
}

export function refusal(cap, tally) {
  const why = `Earlier launches of this workflow spent ${usd(tally.usd)}, and the cap of ${capText(cap)} is used up.`
  return `${why} ${howToGoOn(cap, tally)}`
}

export function forClaude(text) {
  return `wfsim: ${text} ${ONLY_THE_USER}`
}

/** Return a run's part of the status line. The spend is live, and the outlook is from Python's last forecast. */
export function status(run, { isNamed }) {
  if (run.isUncounted) return `${run.receipt.name}: cost unknown`
  let line = `${usd(run.tally.usd)} so far`
  const isOvertaken = run.tally.usd > (run.outlook?.end_usd ?? Infinity)
  if (run.outlook?.text && !isOvertaken) line = `${line}, ${run.outlook.text}`
  return isNamed ? `${run.receipt.name}: ${line}` : line
}

export function question(run, cap, repeats) {
  let state = `has reached your cap of ${capText(cap)}.`
  if (cap.isEarly) state = `will probably pass your cap of ${capText(cap)}.`
  if (cap.neededUsd) state = `has too little left of your cap of ${capText(cap)}. ${noRoom(cap)}`
  let goingOn = 'If it goes on, it runs to its end with this cap lifted.'
  if (isWindow(cap.kind)) goingOn = 'If it goes on, this cap is lifted until the window resets.'
  if (cap.isEarly) goingOn = 'If it goes on, you are asked again at the cap.'
  const spent = `${run.receipt.name} has spent ${usd(run.tally.usd)} and ${state}`
  return `${spent} ${finishing(run, repeats)} ${afterAStop(repeats)} ${goingOn} Go on?`
}

function noRoom(cap) {
  return `Its next agent will probably cost ${usd(cap.neededUsd)}, and a stop halfway would lose that work.`
}

/** Return the cost to finish by the last forecast, with the repeats that the mod knows of. */
function finishing(run, { worktrees, others, hasFailure }) {
  const restUsd = run.outlook?.end_usd - run.tally.usd
  if (!(restUsd > 0)) return 'What finishing would cost is not known.'
  const rounded = amount => usd(Number(amount.toPrecision(2)))
  const line = `By the last forecast, finishing would cost about ${rounded(restUsd)} more`
  const repeatedUsd = spentBy([...worktrees, ...others])
  if (hasFailure) return `${line}, and more after a stop.`
  if (repeatedUsd > 0) return `${line}, or ${rounded(restUsd + repeatedUsd)} after a stop.`
  return `${line}.`
}

function afterAStop({ worktrees, others, hasFailure }) {
  const twice = []
  if (worktrees.length > 0) twice.push(`${counted(worktrees.length, 'worktree agent')} (${usd(spentBy(worktrees))})`)
  if (others.length > 0) {
    twice.push(`${counted(others.length, 'agent')} that Claude Code cannot continue (${usd(spentBy(others))})`)
  }
  if (hasFailure) twice.push('the agents that came after one that failed')
  if (twice.length === 0) return 'A stop keeps the work done so far, and a resume pays for nothing twice.'
  return `A resume pays again for ${twice.join(' and ')}. The other work is kept.`
}

function spentBy(agents) {
  return sum(agents.map(agent => agent.usd))
}

export function notANewCap(answer) {
  return `"${oneLine(answer, 40)}" is not a higher cap.`
}

export function stopped(run, cap, repeats) {
  let why = `${run.receipt.name} was stopped for the cap of ${capText(cap)}, with ${usd(run.tally.usd)} spent.`
  if (cap.neededUsd) why = `${why} ${noRoom(cap)}`
  return `${why} ${finishing(run, repeats)} ${afterAStop(repeats)} ${howToGoOn(cap, run.tally)}`
}

export function waitingToStop(run) {
  return `${run.receipt.name} starts no more requests. It is stopped once those under way, and its commands, have ended.`
}

export function howToResume(run) {
  const input = JSON.stringify({ scriptPath: run.receipt.scriptPath, resumeFromRunId: run.id })
  return `To resume, call Workflow with ${input} and the same args.`
}

export function cannotStop(error, { hasViewer }) {
  const remedy = hasViewer ? 'until you stop it in /workflows' : 'until the session ends'
  return `The run could not be stopped (${causeOf(error)}). Its agents are held, at no cost, ${remedy}.`
}

export function uncounted(run, caps) {
  const line = `What ${run.receipt.name} costs cannot be counted: its responses report no usage, as some gateways' do.`
  const inDollars = caps.filter(cap => cap.limit !== undefined && !isWindow(cap.kind))
  if (inDollars.length === 0) return line
  return `${line} Your cap of ${inDollars.map(capText).join(' and ')} is NOT in force, since it cannot count.`
}

export function capLoosened(caps) {
  return `A change to your settings raises or removes your cap of ${caps.map(capText).join(' and ')}. Did you mean that?`
}

export function capKept(caps) {
  return `Your cap of ${caps.map(capText).join(' and ')} holds until this session ends, though the settings have changed.`
}

export function notGathered(error) {
  return `The run's files could not all be brought to this conversation (${causeOf(error)}), so agents may start again.`
}

export function ended(run) {
  if (run.isUncounted) return `${run.receipt.name} has ended. Its cost is not known: its responses reported no usage.`
  return `${run.receipt.name} spent ${usd(run.tally.usd)}.`
}

export function pythonFailed(error, { hasCaps }) {
  const line = `No live forecast: ${causeOf(error)}.`
  return hasCaps ? `${line} Your cap still holds.` : line
}

export function storeFailed(error) {
  return `What runs spend cannot be saved (${causeOf(error)}), so a later session will not count it.`
}

export function fault(error) {
  return `The run was stopped because its cap could not be checked (${causeOf(error)}).`
}

export function launchNotFollowed(error) {
  return `Your cap is not in force for this launch: ${causeOf(error)}.`
}

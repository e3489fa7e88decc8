// What the mod says. The figures of a forecast come in sentences from wfsim/plugin/wording.py, or are done without.

import { isWindow, limitToWrapUp } from './caps.js'
import { sum } from './meter.js'

export const STOP = 'Stop: only requests under way are still paid for. There is no result yet, but you can resume later'
export const STOP_LATER = 'Stop once the agents at work have finished, so that none starts over'
export const MAKE_IT_FIT = 'Make it fit: get a result for only the part under "To fit". Claude edits the script, and resumes'
export const KEEP_CAP = 'Keep the cap'
export const USE_SETTINGS = 'Use the new settings'
export const DO_NOT_LAUNCH = 'Do not launch'
export const NO_CAP = 'Launch without it'
export const ANSWERED = "The user answered wfsim's question about the run"
export const LAUNCH_NOT_SEEN = 'the plugin did not see its launch'
export const CAP_REACHED = 'This run has reached its cap.'
export const NOT_CHECKED = 'It has not been checked against your limit.'
export const NOBODY_APPROVED = 'Nobody approved it.'
export const NO_LIVE_RUN = 'No workflow is running.'
export const USAGE =
  '/wfsim shows the live runs and the caps. /wfsim cap 80 sets the cap of the current or next run. ' +
  "/wfsim inspect, watch and history run wfsim's commands."
export const ONLY_THE_USER =
  'Tell the user. Only they may raise the cap: unless they ask, do not change it, relaunch, or do the work another way.'

const SCOPES = {
  run: 'a run',
  session: 'a session',
  five_hour: 'of the five-hour window',
  seven_day: 'of the weekly window',
}
const WHOLE_JOB = 'do the whole job, and pay all that finishing costs'
const DAYS = ['Sunday', 'Monday', 'Tuesday', 'Wednesday', 'Thursday', 'Friday', 'Saturday']
const MOST_FIGURE_CHARS = 360 // the client draws nothing that takes over twelve rows of forty columns
const HALF_DAY_MS = 12 * 3600_000

/** Tell whether a kind is that of a limit on the forecast, and not of a cap on what is spent. */
export function isLimit(kind) {
  return !(kind in SCOPES)
}

function usd(amount) {
  const places = amount > 0 && amount < 0.01 ? 4 : 2
  return `$${amount.toFixed(places).replace(/\.00$/, '')}`
}

function counted(count, noun) {
  return count === 1 ? `1 ${noun}` : `${count} ${noun}s`
}

function amountOf(kind, value) {
  return isWindow(kind) ? `${Number(value.toFixed(1))}%` : usd(value)
}

/** Return a cap as `$50 a run` or `80% of the weekly window`. */
function capText({ kind, limit }) {
  return `${amountOf(kind, limit)} ${SCOPES[kind]}`
}

/** Return `cap of $50 a run` or `ask_over limit of $100`, with how much is used unless that is the run's own spend. */
function matterText(matter) {
  if (isLimit(matter.kind)) return `${matter.kind} limit of ${usd(matter.usd)}`
  if (matter.kind === 'run') return `cap of ${capText(matter)}`
  return `cap of ${capText(matter)} (now at ${amountOf(matter.kind, matter.used)})`
}

/** Return a workflow's name, safe to show. */
export function nameOf(name) {
  return oneLine(name || 'The workflow', 60)
}

/** Return text from a script or an error as one short, printable line. */
export function oneLine(text, most) {
  return String(text).replace(/[\p{C}\s]+/gu, ' ').trim().slice(0, most)
}

function causeOf(error) {
  return oneLine(error?.message ?? error, 300).replace(/\.$/, '')
}

/** A run can be resumed only in a conversation that it has run in. */
function howToGoOn(matter, tally, offer) {
  const conversation = tally.sessionId ? `\`claude --resume ${tally.sessionId}\`` : 'its conversation'
  const remedies = [`raise ${matter.setting}`]
  if (isWindow(matter.kind)) remedies.unshift('wait for the window to reset')
  if (offer && matter.isEarly) remedies.unshift('take that edit')
  return `To go on, ${remedies.join(' or ')}, and ask Claude to resume run ${tally.runIds.at(-1)} in ${conversation}.`
}

/** Return the same for a user who is still in that conversation, and may change the cap. */
function howToGoOnHere(run, matter, offer) {
  const resume = `ask Claude to resume run ${run.id}${offer ? ', whole or with that edit' : ''}`
  if (matter.isEarly || matter.kind !== 'run') return `To go on, ${resume}.`
  const enough = offer ? ` (\`/wfsim cap ${limitToWrapUp(matter, offer)}\` is enough for that edit)` : ' with `/wfsim cap`'
  return `To go on, raise the cap${enough}, and ${resume}.`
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
  return `Your cap cannot be read: ${cap.setting} is "${oneLine(cap.text, 40)}". Write ${exampleFor(cap)}, or "none".`
}

function exampleFor(cap) {
  return isWindow(cap.kind) ? 'a percent such as 80' : 'dollars such as 50'
}

export function refusal(cap, tally) {
  const why = `Earlier launches of this workflow spent ${usd(tally.usd)}, and the cap of ${capText(cap)} is used up.`
  return `${why} ${howToGoOn(cap, tally)}`
}

export function noPrice(error) {
  return `wfsim could not price this launch: ${oneLine(error.message, 600).replace(/\.$/, '')}.`
}

/** Return the line for a launch. A terminal puts the plugin's name before it, and a log does not. */
export function priceLine({ line, headline, fit, reason }, { isAttended }) {
  const text = [line, fit, reason].filter(Boolean).join(' ')
  return isAttended || !headline ? text : `wfsim: ${text}`
}

/** Return the rows above the approval dialog. */
export function dialogRows(price, caps) {
  const cap = caps.length > 0 ? `Cap: ${caps.map(capText).join(', ')}.` : 'No cap is set.'
  const promise = caps.length > 0 ? 'You are asked before a cap is passed.' : ''
  const capRow = [cap, price.fit, promise].filter(Boolean).join(' ')
  return [price.headline ? `wfsim: ${price.headline}` : price.line, capRow, price.reason].filter(Boolean)
}

/** Return what a run's status should warn of, if anything. */
export function causeForWarning({ isUncounted, outlook }) {
  if (isUncounted) return 'cost unknown'
  if (outlook?.risks.some(risk => !isLimit(risk.kind))) return 'it will probably reach the cap'
  return outlook?.will_finish === false ? 'it will probably not finish its job' : undefined
}

/** Return a run's part of the status line. The spend is live, and the outlook is from the last forecast. */
export function status(run, caps, { isNamed }) {
  if (run.isUncounted) return `${run.receipt.name}: cost unknown`
  const isOutOfDate = Boolean(run.decision) || run.tally.usd > (run.outlook?.end_usd ?? Infinity)
  const parts = [
    `${usd(run.tally.usd)} so far`,
    !isOutOfDate && run.outlook?.text,
    caps.length > 0 && `cap ${caps.map(capText).join(' and ')}`,
  ]
  let line = parts.filter(Boolean).join(', ')
  const note = Date.now() < run.waitsUntilMs ? `it waits until ${clockTime(run.waitsUntilMs)}` : causeForWarning(run)
  if (note) line = `${line}: ${note}`
  return isNamed ? `${run.receipt.name}: ${line}` : line
}

/** Return the lines of `/wfsim` on the caps that bind a new run, those that are set, and the limits. */
export function settings(binding, caps, limits) {
  const lines = binding.map(cap => `Cap: ${capText(cap)}, set by ${cap.setting}.`)
  for (const cap of caps) {
    if (cap.limit === undefined) lines.push(unreadable(cap))
    else if (isWindow(cap.kind) && !binding.some(one => one.kind === cap.kind)) lines.push(unmeasured(cap))
  }
  if (lines.length === 0) lines.push('No cap is set.')
  return [...lines, ...limits.map(({ kind, text, setting }) => `Limit: ${kind} ${oneLine(text, 40)}, set by ${setting}.`)]
}

export function overruled({ text, setting, cap }) {
  const managed = capText({ kind: cap.kind, limit: cap.ceiling })
  return `"${oneLine(text, 40)}" for ${setting} has no effect: your organization's cap of ${managed} can only be lowered.`
}

export function capSet(limit, runs) {
  const whose = runs.map(run => run.receipt.name).join(' and ') || "this session's next run"
  return limit < Infinity ? `The cap of ${whose} is now ${usd(limit)}.` : `There is now no cap on ${whose}.`
}

export function asCode(text) {
  const fence = '`'.repeat(Math.max(2, ...(text.match(/`+/g) ?? []).map(ticks => ticks.length)) + 1)
  return `\n${fence}\n${text.trimEnd()}\n${fence}`
}

export function cannotRun(error) {
  return `wfsim could not be run: ${causeOf(error)}.`
}

/** Return the rows above a question, which are kept fresh. */
export function figures(run, matter, facts) {
  const atWork = [...run.agents].filter(agent => agent.hasStarted && agent.holds === 0 && !agent.parent).length
  const spending = atWork > 0 ? `, and ${counted(atWork, 'agent')} ${atWork === 1 ? 'is' : 'are'} still spending` : ''
  const spent = `${oneLine(run.receipt.name, 24)} has spent ${usd(run.tally.usd)}${spending}.`
  const offer = facts.offer ? `${matter.isEarly ? 'To fit' : 'To wrap up'}: ${facts.offer.words}.` : ''
  const sentences = `${spent} ${facts.figures}`.split(/(?<=\.) /)
  while (sentences.length > 2 && sentences.join(' ').length + offer.length > MOST_FIGURE_CHARS) sentences.pop()
  return [sentences.join(' '), offer].filter(Boolean)
}

/** Return the part of a question that stays true while it is open. */
export function question(run, matter, facts) {
  let state = `${run.receipt.name} has reached your ${matterText(matter)}, and is held at no cost.`
  if (matter.neededUsd) state = `${run.receipt.name} has too little left of your ${matterText(matter)}. ${noRoom(matter)}`
  if (matter.isEarly) {
    const verb = isLimit(matter.kind) ? 'may well pass' : 'will probably pass'
    state = `${facts.why} ${run.receipt.name} ${verb} your ${matterText(matter)}, so it starts no more agents until you answer.`
  }
  // The agents of a pilot are still at work, so what a stop keeps is told only if some of it is lost.
  const keeps = matter.isEarly && !/pays again/.test(facts.keeps) ? '' : facts.keeps
  let typing = `a new cap in ${isWindow(matter.kind) ? 'percent' : 'dollars'}, or what Claude should change`
  if (matter.kind === 'deny_over') typing = 'what Claude should change'
  return [state.trim(), keeps, `You can also type ${typing}. What now?`].filter(Boolean).join(' ')
}

export function goOn(matter) {
  if (isLimit(matter.kind)) return `Go on: ${WHOLE_JOB}`
  return `Go on to ${amountOf(matter.kind, matter.limit)}: spend up to the cap, probably with no result yet, and be asked again`
}

export function lift(cap) {
  if (cap.ceiling < Infinity) return `Go on to ${amountOf(cap.kind, cap.ceiling)}, the most that your organization allows`
  if (isWindow(cap.kind)) return `Finish with no cap on this run until the window resets: ${WHOLE_JOB}`
  return `Finish with no cap on this run: ${WHOLE_JOB}`
}

export function wrapUp(limit) {
  return `Wrap up: get a result for only the part under "To wrap up", with this run's cap raised to ${usd(limit)}`
}

export function waitForReset(cap) {
  return `Wait for the reset at ${clockTime(cap.endsAtMs)}: if this session stays open, the run then goes on by itself, under the same cap`
}

function clockTime(atMs) {
  const at = new Date(atMs)
  const time = [at.getHours(), at.getMinutes()].map(part => String(part).padStart(2, '0')).join(':')
  return atMs - Date.now() > HALF_DAY_MS ? `${time} on ${DAYS[at.getDay()]}` : time
}

export function unclearCap(text, cap) {
  return `"${oneLine(text, 40)}" is unclear. Write ${exampleFor(cap)}, or "none".`
}

export function alreadyUsed(text, cap) {
  return `"${oneLine(text, 40)}" leaves nothing, since ${amountOf(cap.kind, cap.used)} is used.`
}

export function overCeiling({ kind, ceiling, ceilingSetting }) {
  return `The cap cannot go over ${capText({ kind, limit: ceiling })}, which is set by ${ceilingSetting}.`
}

export function limitStands(limit) {
  return `A cap does not lift the ${matterText(limit)}, which is set by ${limit.setting}.`
}

function noRoom(cap) {
  return `Its next agent will probably cost ${usd(cap.neededUsd)}, and a stop halfway would lose that work.`
}

/** Return the facts for a question or a stop, from the last forecast and what the mod has seen of the agents. */
export function factsWithoutPython(run) {
  const lost = [...run.agents].filter(agent => agent.hasStarted && agent.startsOver && !agent.parent)
  // The journal also holds the failures of earlier launches, which this one has run again.
  const hasFailure = [...run.journal.failed].some(id => run.agentIds.has(id))
  return { why: '', figures: finishing(run, lost, hasFailure), keeps: afterAStop(lost, hasFailure) }
}

function finishing(run, lost, hasFailure) {
  const restUsd = run.outlook?.end_usd - run.tally.usd
  if (!(restUsd > 0)) return 'What finishing would cost is not known.'
  const rounded = amount => usd(Number(amount.toPrecision(2)))
  const line = `By the last forecast, finishing would cost about ${rounded(restUsd)} more`
  if (hasFailure) return `${line}, and more after a stop.`
  if (spentBy(lost) > 0) return `${line}, or ${rounded(restUsd + spentBy(lost))} after a stop.`
  return `${line}.`
}

function afterAStop(lost, hasFailure) {
  const worktrees = lost.filter(agent => agent.isIsolated)
  const others = lost.filter(agent => !agent.isIsolated)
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

/** Return why a run was stopped, what it would take to finish, and how to go on. */
export function stopped(run, matter, facts, { isAttended }) {
  let how = matter.isEarly ? 'was stopped early, since it would pass the' : 'was stopped for the'
  let next = howToGoOn(matter, run.tally, facts.offer)
  if (isAttended && matter.limit < matter.ceiling) {
    how = 'was stopped as you chose, for the'
    next = howToGoOnHere(run, matter, facts.offer)
  }
  const sentences = [
    `${run.receipt.name} ${how} ${matterText(matter)}, with ${usd(run.tally.usd)} spent.`,
    matter.neededUsd && noRoom(matter),
    matter.isEarly && facts.why,
    facts.figures,
    facts.offer && `${matter.isEarly ? 'This would fit' : 'To wrap up what is done'}: ${facts.offer.words}.`,
    facts.offer?.instruction,
    facts.keeps,
    next,
  ]
  return sentences.filter(Boolean).join(' ')
}

/** Return what only Claude is told of a stop. */
export function orders(run) {
  return `wfsim has stopped the workflow. ${ONLY_THE_USER} If they ask for a resume, ${howToResume(run)}`
}

export function editInstruction(run, offer) {
  const wish = `I stopped ${run.receipt.name}, and want it finished like this: ${offer.words}.`
  return `${wish} ${offer.instruction} Change nothing else. Then ${howToResume(run)} In the end, tell me what was left out.`
}

export function typedInstruction(run, text) {
  const keeping = 'Agents whose prompt and options stay the same are replayed for free.'
  return `${text}\n\nI stopped ${run.receipt.name} to say that. ${keeping} To resume it, ${howToResume(run)}`
}

export function notSent(text, error) {
  return `This could not be sent to Claude (${causeOf(error)}), so send it yourself: ${text}`
}

export function waitingForAgents(run) {
  return `${run.receipt.name} starts no more agents. It is stopped once those at work have finished.`
}

export function waitingToStop(run) {
  return `${run.receipt.name} starts no more requests. It is stopped once those under way, and its commands, have ended.`
}

function howToResume(run) {
  const input = JSON.stringify({ scriptPath: run.receipt.scriptPath, resumeFromRunId: run.id })
  return `call Workflow with ${input} and the same args.`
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

export function limitsUnchecked(run, error) {
  return `${run.receipt.name} could not be checked against your limit again (${causeOf(error)}), and goes on.`
}

export function storeFailed(error) {
  return `What runs spend cannot be saved (${causeOf(error)}), so a later session will not count it.`
}

export function fault(error) {
  return `The run was stopped because its cap could not be checked (${causeOf(error)}).`
}

export function launchNotFollowed(error) {
  return `Your caps and limits are not in force for this launch: ${causeOf(error)}.`
}

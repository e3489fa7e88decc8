// The question that is put to the user when a run will pass a cap or a limit, or has reached its cap.
//
// The client's dialog cannot be changed once it is open. So the figures stand in rows above it, which can.

import { isAtRest } from './agents.js'
import { amountIn, isWindow, limitToWrapUp } from './caps.js'
import { until } from './hold.js'
import { isOff } from './policy.js'
import { askPython } from './python.js'
import { fragileAtWork } from './room.js'
import { capsOf, liveRuns, setCapOf } from './session.js'
import * as words from './words.js'

const MOST_CHOICES = 4
const WHILE_USER_WAITS_MS = 30_000
const SHORTEST_REST_MS = 3000
const REST_PER_WORK = 3

/** Return what wfsim says of a matter: `why`, `figures`, `keeps`, an `offer`. Failing that, what the mod knows. */
export async function factsOf($, run, matter, moment) {
  const timeoutMs = moment === 'question' ? WHILE_USER_WAITS_MS : undefined
  return askPython($, moment, run, { matter, timeoutMs }).catch(() => words.factsWithoutPython(run))
}

/**
 * Ask the user, apply the answer to the run, and return what remains to do, as { action }. That is to 'go' on or to
 * 'stop'. A stop may come `afterAgents` have finished, and with the user's instruction: a `text`, or to take an `offer`.
 */
export async function askUser($, run, matter) {
  const { decision } = run
  decision.facts = await factsOf($, run, matter, 'question')
  const choices = choicesFor(run, matter, decision.facts).slice(0, MOST_CHOICES)
  if (choices.length < 2) return { action: 'stop' }
  decision.hasOffer = choices.some(choice => choice.makesEdit)
  const question = words.question(run, matter, decision.facts)
  keepFresh($, run, matter)

  let complaint = ''
  try {
    while (!run.hasEnded) {
      decision.question = `${complaint}${question}`
      decision.matter = matter
      const options = choices.map(choice => choice.label)
      const answer = await $.ui.ask(decision.question, { header: 'wfsim', options }).catch(() => undefined)
      if (answer === undefined) return dismissed(run, matter)
      const outcome = choiceNamed(answer, choices)?.take() ?? typed(answer.trim(), run, matter)
      if (!outcome.complaint) return outcome
      complaint = `${outcome.complaint} `
    }
    return { action: 'go' }
  } finally {
    decision.isAnswered = true
  }
}

/** Return the choices, each a `label` and a function that takes it. Those that matter least come last. */
function choicesFor(run, matter, { offer }) {
  const stop = { label: words.STOP, take: () => ({ action: 'stop' }) }
  const waiting = isWindow(matter.kind) ? [waitChoice(run, matter)] : []
  if (!matter.isEarly) return [stop, ...wrapUpChoices(run, matter, offer), ...waiting, ...liftChoices(run, matter)]

  const choices = [...waiting]
  if (offer) {
    const take = () => ({ action: 'stop', afterAgents: true, offer: run.decision.facts.offer })
    choices.unshift({ label: words.MAKE_IT_FIT, take, makesEdit: true })
  }
  if (matter.kind !== 'deny_over') choices.push({ label: words.goOn(matter), take: () => goOn(run, matter) })
  const spare = []
  if (fragileAtWork(run).length > 0) {
    spare.push({ label: words.STOP_LATER, take: () => ({ action: 'stop', afterAgents: true }) })
  }
  if (!words.isLimit(matter.kind)) spare.push(...liftChoices(run, matter))
  return [...choices, ...spare.slice(0, MOST_CHOICES - choices.length - 1), stop]
}

function waitChoice(run, cap) {
  const take = () => {
    run.waitsUntilMs = cap.endsAtMs
    return goOn(run, cap)
  }
  return { label: words.waitForReset(cap), take }
}

/** Return the choice that lifts a cap, or that raises it to the organization's. At that, there is none. */
function liftChoices(run, cap) {
  if (cap.limit >= cap.ceiling) return []
  const take = () => {
    setCapOf(run.tally, cap, cap.ceiling)
    return goOn(run, cap)
  }
  return [{ label: words.lift(cap), take }]
}

/** Return the choice that cuts the job to what is done, and raises the cap by what its last stages need. */
function wrapUpChoices(run, cap, offer) {
  if (!offer || isWindow(cap.kind)) return []
  const limit = limitToWrapUp(cap, offer)
  if (limit > cap.ceiling) return []
  const take = () => {
    setCapOf(run.tally, cap, Math.max(limit, cap.limit))
    return { action: 'stop', offer }
  }
  return [{ label: words.wrapUp(Math.max(limit, cap.limit)), take, makesEdit: true }]
}

/** Let a run go on. It is next asked about at a cap, or if it grows past what the user has just seen. */
function goOn(run, matter) {
  if (!words.isLimit(matter.kind)) run.goesUpToCap = true
  run.receipt.approved = run.decision.facts.size ?? { usd: Number.MAX_VALUE, agents: 0 }
  run.outlook &&= { ...run.outlook, risks: run.outlook.risks.filter(risk => risk.kind !== 'ask_over') }
  return { action: 'go' }
}

/** A question that is dismissed raises nothing: a cap holds as it was set, and a limit is not passed. */
function dismissed(run, matter) {
  return matter.isEarly && !words.isLimit(matter.kind) ? goOn(run, matter) : { action: 'stop' }
}

/** Return the choice that was picked, or whose first words were typed. */
function choiceNamed(answer, choices) {
  const plain = text => text.trim().toLowerCase().replace(/[.!]$/, '')
  const picked = choices.find(choice => choice.label === answer)
  const named = choices.filter(choice => `${plain(choice.label).replace(/[:,]/g, '')} `.startsWith(`${plain(answer)} `))
  return picked ?? named.at(named[0]?.label === words.STOP_LATER ? -1 : 0)
}

/** Return what to do about typed text. An amount is a new cap, and words go to Claude. */
function typed(text, run, matter) {
  const onRun = capsOf(run.tally).find(cap => cap.kind === 'run') ?? { kind: 'run', used: run.tally.usd }
  const cap = words.isLimit(matter.kind) ? onRun : matter // of the window that was asked about, even if that has reset
  const limit = isOff(text) ? Infinity : amountIn(text, cap.kind)
  if (limit === undefined && /\p{L}/u.test(text)) return { action: 'stop', text }

  if (limit === undefined || text === '') return { complaint: words.unclearCap(text, cap) }
  if (matter.kind === 'deny_over') return { complaint: words.limitStands(matter) }
  if (limit > cap.ceiling) return { complaint: words.overCeiling(cap) }
  if (limit <= cap.used) return { complaint: words.alreadyUsed(text, cap) }
  setCapOf(run.tally, cap, limit)
  return goOn(run, cap)
}

/** Forecast again as the agents that are still at work spend, for as long as the question is open. */
async function keepFresh($, run, matter) {
  const { decision } = run
  const isOver = () => decision.isAnswered || run.hasEnded
  const state = () => `${run.tally.usd} ${run.finished.agents} ${isAtRest(run)}`
  let shown
  while (true) {
    await until($, () => isOver() || state() !== shown, Infinity)
    if (isOver()) return
    const beganMs = Date.now()
    shown = state()
    if (decision.usd !== run.tally.usd || decision.agentsDone !== run.finished.agents) {
      Object.assign(decision, { usd: run.tally.usd, agentsDone: run.finished.agents })
      const facts = await factsOf($, run, matter, 'question')
      if (facts.size) decision.facts = { ...facts, offer: facts.offer ?? decision.facts.offer }
    }
    $.ui.invalidate('ui.render')
    const restMs = Math.max(SHORTEST_REST_MS, REST_PER_WORK * (Date.now() - beganMs))
    await until($, () => isOver() || (isAtRest(run) && state() !== shown), restMs)
  }
}

/** Return the rows that stand above a dialog, if it holds a question of this mod. */
export function rowsAbove(questions) {
  const run = liveRuns().find(live => live.decision?.question && live.decision.question === questions[0]?.question)
  if (!run) return []
  const { matter, facts, hasOffer } = run.decision
  return words.figures(run, matter, hasOffer ? facts : { ...facts, offer: undefined })
}

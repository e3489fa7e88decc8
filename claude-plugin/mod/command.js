// `/wfsim`, which only a person can run: it shows the caps and the live runs, sets a run's cap, or runs wfsim itself.

import { amountIn } from './caps.js'
import { wfsimCommand } from './install.js'
import { isOff, limitsIn } from './policy.js'
import { capsOf, liveRuns, openSession, save, session, setCapOf, wakeAgents } from './session.js'
import { newTally } from './tallies.js'
import * as words from './words.js'

const PEOPLE = ['composer', 'bridge', 'sdk']
const PASSED_ON = ['inspect', 'watch', 'history']
const WORD = /"([^"]*)"|'([^']*)'|\S+/g
const LONGEST_RUN_MS = 120_000
const BAD_INPUT = 2

export const COMMAND = {
  name: 'wfsim',
  description: 'Show the live workflows and the caps, set the cap of a run, or see what runs cost',
  argumentHint: '[cap 80 | inspect | watch | history]',
  immediate: true,
}

/** Handle the command. Claude does not read what it prints. */
export async function runCommand($, { args, origin }) {
  await openSession($)
  if (!PEOPLE.includes(origin.kind)) return { text: 'Only the user can run /wfsim.', exitCode: BAD_INPUT }
  const [verb, ...rest] = [...args.matchAll(WORD)].map(match => match[1] ?? match[2] ?? match[0])
  let result = { text: words.USAGE, exitCode: BAD_INPUT }
  if (verb === undefined) result = { text: overview() }
  if (verb === 'help') result = { text: words.USAGE }
  if (verb === 'cap' && rest.length > 0) result = await setCap($, rest.join(' '))
  if (PASSED_ON.includes(verb)) result = await passOn($, [verb, ...rest])
  return { ...result, isTextDisplayOnly: true }
}

function overview() {
  const { nextCapUsd } = session
  const runs = liveRuns().map(run => words.status(run, capsOf(run.tally), { isNamed: true }))
  return [
    ...(runs.length > 0 ? runs : [words.NO_LIVE_RUN]),
    ...words.settings(capsOf(newTally()), session.caps, limitsIn(session.policy)),
    ...(nextCapUsd === undefined ? [] : [words.capSet(nextCapUsd, [])]),
    ...session.policy.warnings,
  ].join('\n')
}

/** Set the cap of the runs that are live, or else of the next. */
async function setCap($, text) {
  const limit = isOff(text) ? Infinity : amountIn(text, 'run')
  const cap = session.caps.find(one => one.kind === 'run') ?? { kind: 'run' }
  if (limit === undefined) return { text: words.unclearCap(text, cap), exitCode: BAD_INPUT }
  if (limit > cap.ceiling) return { text: words.overCeiling(cap), exitCode: BAD_INPUT }

  const runs = liveRuns().filter(run => !run.isStopped && !run.isEnding)
  session.nextCapUsd = runs.length === 0 ? limit : undefined
  for (const run of runs) {
    setCapOf(run.tally, cap, limit)
    run.goesUpToCap = false
    run.outlook &&= { ...run.outlook, risks: [], wave: undefined } // it was judged by the old cap
    run.forecast.agentsDone = undefined
    save($, run)
  }
  wakeAgents()
  return { text: words.capSet(limit, runs) }
}

/** Give some work the cap that the user has set for the next run, if any. */
export function giveNextCap(tally) {
  const limit = session.nextCapUsd
  if (limit !== undefined) setCapOf(tally, { kind: 'run' }, limit)
}

async function passOn($, args) {
  if (args[0] === 'watch' && !args.includes('--once')) args.push('--once')
  try {
    const child = await $.process.run([...(await wfsimCommand($)), ...args], { timeoutMs: LONGEST_RUN_MS })
    return { text: words.asCode(`${child.stdout}${child.stderr}`), exitCode: Math.min(Math.abs(child.exitCode), 255) }
  } catch (error) {
    return { text: words.cannotRun(error), exitCode: 1 }
  }
}

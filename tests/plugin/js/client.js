// A stand-in for Claude Code under `-p`, which plays a script of runs through the mod's hooks on a clock of its own.
// It knows who truly spent each dollar. The mod is told only what the real client tells it.

let nowMs = 0
let serial = 0
const timers = []
Date.now = () => nowMs
globalThis.crypto = { randomUUID: () => `uuid-${++serial}`, subtle: { digest: async (_, bytes) => bytes.buffer } }
globalThis.TextEncoder = class {
  encode = text => Uint8Array.from(text.slice(-12), letter => letter.charCodeAt(0))
}

const USD_PER_TOKEN = { dear: 4e-6, cheap: 1e-6 }
const hooks = []
const files = new Map()
const store = new Map()
const forks = new Map()
const runs = []
const world = { totalUsd: 0, env: {}, bills: [], logs: [], isOver: false }

function after(ms, fire) {
  const timer = { atMs: nowMs + ms, fire, cancel: () => (timer.fire = () => {}) }
  const place = timers.findIndex(other => other.atMs > timer.atMs)
  timers.splice(place < 0 ? timers.length : place, 0, timer)
  return timer
}

const sleep = ms => new Promise(resolve => after(ms, resolve))

/** Fire the next timer. Return whether there is more to do. */
function advance() {
  const timer = timers.shift()
  if (!timer || world.isOver) return false
  nowMs = timer.atMs
  timer.fire()
  return true
}

function on(event, matcher, hook) {
  hooks.push(hook ? { event, matcher, hook } : { event, matcher: {}, hook: matcher })
  return { catch: () => {} } // a hook that throws fails the test
}

function matches(wanted, value) {
  if (Array.isArray(wanted)) return wanted.includes(value)
  return wanted instanceof RegExp ? value !== undefined && wanted.test(value) : wanted === value
}

/** Pass an event through the mod's hook for it, if there is one, to the client's own handling. */
function raise(event, input, core = async () => ({}), signal = { aborted: false }) {
  const isFor = ({ matcher }) => Object.entries(matcher).every(([key, wanted]) => matches(wanted, input[key]))
  const found = hooks.find(candidate => candidate.event === event && isFor(candidate))
  const next = Object.assign(given => core(given), { signal, budget: { ms: 10_000, remainingMs: 10_000 } })
  return found ? found.hook($, input, next) : core(input)
}

const $ = {
  plugin: { root: '/plugin' },
  env: { get: async name => world.env[name], set: async () => {} },
  settings: { read: async () => ({}) },
  command: { register: async () => {} },
  state: { get: async () => ({}), set: async () => {} },
  store: {
    keys: async () => [...store.keys()],
    get: async key => JSON.parse(store.get(key)),
    set: async (key, value) => store.set(key, JSON.stringify(value)),
  },
  clock: {
    sleep,
    after,
    every(ms, fire) {
      let timer
      const again = () => (timer = after(ms, () => (again(), fire())))
      again()
      return { cancel: () => timer.cancel() }
    },
  },
  fs: {
    stat: async path => ({ size: files.get(path).length, mtimeMs: nowMs }),
    read: async (path, { offset = 0, length }) => files.get(path).slice(offset, offset + length),
  },
  session: {
    id: async () => 'session',
    info: async () => ({ transcriptPath: '/session.jsonl' }),
    surfaces: async () => [],
    cwd: async () => '/project',
    model: async () => 'dear',
    append: async () => {},
    async usage() {
      const usage = { startedAt: 0, cost: { usd: world.totalUsd }, rateLimits: [] }
      await sleep(1) // other requests can end while a reading is on its way
      return usage
    },
  },
  agent: { list: async () => [...forks].map(([id, parentId]) => ({ id, parentId })) },
  ui: { log: text => world.logs.push(text), status: () => {} },
  process: { run: async () => ({ exitCode: 1, stderr: 'no wfsim' }) },
  prompt: { submit: async () => {} },
  turn: { abort: async () => {} },
  tool: {
    check: input => raise('tool.check', input),
    async call({ task_id }) {
      const run = runs.find(candidate => candidate.taskId === task_id)
      run.signal.aborted = true
      end(run, 'killed')
      return {}
    },
  },
}

/** Send a request for a run, or for nobody, and bill it when it ends. Return its usage. */
async function send(run, { model, tokens, ms }) {
  const usd = tokens * USD_PER_TOKEN[model]
  if (run) run.requests.push({ atMs: nowMs, usd })
  await sleep(ms)
  world.totalUsd += usd
  world.bills.push({ payer: run?.id ?? 'main', atMs: nowMs, usd })
  if (run) run.usd += usd
  return { model, input_tokens: tokens, output_tokens: 0, cache_read_input_tokens: 0, cache_creation_input_tokens: 0 }
}

/** Take one step of an agent: a response that is streamed, or whole, or that is billed and then breaks. */
async function takeStep(run, agentId, request) {
  const signal = run?.signal ?? { aborted: false }
  const core = () => {
    const { promise, resolve } = Promise.withResolvers()
    async function* stream() {
      const usage = signal.aborted ? null : await send(run, request)
      if (usage && request.kind === 'streamed') yield { kind: 'stop', usage }
      if (request.kind === 'whole') await sleep(2) // its end is told a moment after it is billed
      resolve({ usage: request.kind === 'broken' ? null : usage, answer: '', toolUses: [] })
    }
    return Object.assign(stream(), { result: promise })
  }
  for await (const _ of raise('turn.step', { agentId }, core, signal));
}

/** Play an agent's list of things to do. Return whether it answered. */
async function playAgent(run, agentId, moves) {
  const signal = run?.signal ?? { aborted: false }
  for (const move of moves) {
    if (signal.aborted) return false
    if (move.kind === 'compaction') {
      await raise('session.compact', { agentId }, () => send(run, move), signal)
      continue
    }
    await takeStep(run, agentId, { ...move, kind: ['whole', 'broken'].includes(move.kind) ? move.kind : 'streamed' })
    if (move.kind === 'broken') return false
    const tool = { search: 'WebSearch', fork: 'Skill' }[move.kind] ?? 'Read'
    await raise('tool.check', { tool, agentId, tool_use_id: 'call' }, undefined, signal)
    if (signal.aborted) return false
    if (move.kind === 'search') await send(run, move)
    if (move.kind === 'fork') await playSubagent(run, agentId, move.moves)
    await raise('classic.PostToolUse', { tool_name: tool, agent_id: agentId }, undefined, signal)
  }
  return !signal.aborted
}

async function playSubagent(run, parentId, moves) {
  const agentId = `fork${++serial}`
  forks.set(agentId, parentId)
  const hasAnswered = await playAgent(run, agentId, moves)
  await raise('turn.complete', { agentId, reason: hasAnswered ? 'answer' : 'error' })
  forks.delete(agentId)
}

function journal(run, type, agentId) {
  const path = `/session/subagents/workflows/${run.id}/journal.jsonl`
  files.set(path, `${files.get(path) ?? ''}${JSON.stringify({ type, key: 'key', agentId })}\n`)
}

function end(run, status) {
  run.status ??= status
  const record = { taskId: run.taskId, status: run.status, startTime: 0 }
  files.set(`/session/workflows/${run.id}.json`, JSON.stringify(record))
}

async function playRun({ startMs, slots, agents }, index) {
  const run = { id: `wf_${index}`, taskId: `task${index}`, signal: { aborted: false }, usd: 0, requests: [], slots }
  runs.push(run)
  await sleep(startMs)
  const result = { runId: run.id, taskId: run.taskId, transcriptDir: `/session/subagents/workflows/${run.id}` }
  await raise('tool.call', { tool: 'Workflow', tool_use_id: run.id, name: run.id }, async () => ({ result }))

  const queue = [...agents]
  async function playSlot() {
    while (queue.length > 0 && !run.signal.aborted) {
      const moves = queue.shift()
      const agentId = `agent${++serial}`
      const spawn = { tool_use_id: run.id, description: 'check', workflow: { runId: run.id } }
      await raise('agent.spawn', spawn, async () => ({ agentId }))
      journal(run, 'started', agentId)
      const hasAnswered = await playAgent(run, agentId, moves)
      await raise('turn.complete', { agentId, reason: hasAnswered ? 'answer' : 'error' })
      if (!run.signal.aborted) after(300, () => journal(run, hasAnswered ? 'result' : 'failed', agentId))
    }
  }
  await Promise.all(Array.from({ length: slots }, playSlot))
  end(run, 'completed')
}

/** Play what is no run's: Claude's turns, its compactions and its subagents, and costs that no event tells of. */
async function playMain(moves) {
  for (const move of moves) {
    await sleep(move.gapMs)
    if (move.kind === 'subagent') await playSubagent(undefined, undefined, [{ ...move, kind: 'streamed' }])
    if (move.kind === 'compaction') await raise('session.compact', {}, () => send(undefined, move))
    if (move.kind === 'stray') {
      const usd = move.tokens * USD_PER_TOKEN[move.model]
      world.totalUsd += usd
      world.bills.push({ payer: 'nobody', atMs: nowMs, usd })
    }
    if (move.kind === 'turn') {
      await raise('turn.start', {})
      await send(undefined, move)
      await raise('turn.complete', {})
    }
  }
}

/** Play a whole session, and leave in `world.seen` what truly happened beside what the mod made of it. */
async function play(mod, { env, main, launches }) {
  try {
    world.env = env
    mod.register(on, {})
    await raise('session.start', {})
    await Promise.all([playMain(main), ...launches.map(playRun)])
    await sleep(2000)
    await raise('turn.start', {})
    const tallies = [...store.values()].map(text => JSON.parse(text))
    const tallyOf = run => mod.session.runs.get(run.id).tally.usd
    const storedOf = run => tallies.find(tally => tally.runIds.includes(run.id)).usd
    const seenRuns = runs.map(run => ({ ...run, tallyUsd: tallyOf(run), storedUsd: storedOf(run) }))
    world.seen = { ...world, runs: seenRuns, mainTallyUsd: mod.session.meter.main.usd }
  } catch (error) {
    world.seen = { error: `${error}\n${error.stack}` }
  }
  world.isOver = true
}

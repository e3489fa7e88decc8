// The script API. It records a graph instead of starting agents.
//
// Things happen one event at a time, and Python drains the promise jobs after each. Whatever the script does
// meanwhile was caused by that event, and joins its `point`: the list of nodes that follow it.
// Call c is node c and gate g is node ~g, as in a Plan.

const [JOIN, FAN_OUT, , SLEEP, TOO_MANY_ITEMS, RETURN, CRASH] = [0, 1, 2, 3, 4, 5, 6]
const OUTPUT_TOKENS_PER_AGENT = 10_000
const MOST_WAITING_BRANCHES = 30_000
const NativePromise = Promise
const entry = []
const calls = []
const gates = []
const forms = new Map()
const lanes = [{ id: 0, path: '', spot: 0, weight: 1, last: -1, forks: 0, open: 0 }]
const refusals = new Map()
const missingChildren = new Set()
const [joins, turns, results] = [queue(), queue(), queue()]
const timers = new Map()
let [point, lane] = [entry, lanes[0]]
let [prompts, promptChars, takenChars] = [[], 0, 0]
let [currentPhase, ending, isFull, isCut] = [null, null, false, false]
let [answered, branchesAsked, clockMs, timerCount] = [0, 0, 0, 0]

function queue() {
  let next = 0
  const events = []
  return {
    add: event => events.push(event),
    again: () => next--,
    take: () => (next < events.length ? events[next++] : undefined),
    insert(event) {
      let place = events.length
      while (place > next && events[place - 1].order > event.order) place--
      events.splice(place, 0, event)
    },
  }
}

function gate(kind, count = 0) {
  const made = { kind, count, node: ~gates.length, point: [], branches: [] }
  gates.push(made)
  return made
}

// A promise that knows who waits for it. Waiting later than where it was made is a join of the two.
class Future {
  constructor(after) {
    this.after = after
    this.madeAt = point
    this.waiting = []
  }
  listen(proceed) {
    const waiter = { proceed, point, lane }
    if (this.waiting) this.waiting.push(waiter)
    else joins.add(() => this.wake(waiter))
  }
  then(proceed, recover) {
    return new NativePromise(resolve => this.listen(resolve)).then(proceed, recover)
  }
  catch(recover) {
    if (this.call) this.call.isCaught = true
    return this.then(undefined, recover)
  }
  settle(outcome) {
    const [first, ...others] = this.waiting
    this.outcome = outcome
    this.waiting = null
    for (const waiter of others) joins.add(() => this.wake(waiter))
    if (first) this.wake(first)
  }
  wake(waiter) {
    point = this.after
    lane = waiter.lane
    if (waiter.point !== this.madeAt && waiter.point !== point) {
      const join = gate(JOIN, 2)
      point.push(join.node)
      waiter.point.push(join.node)
      point = join.point
    }
    waiter.proceed(this.outcome)
  }
}
Object.setPrototypeOf(Future.prototype, NativePromise.prototype)
patch(Future.prototype, 'constructor', NativePromise)

// Where the script is, as positions in its source, innermost first.
function positions(stack) {
  const found = [...String(stack).matchAll(/:(\d+):(\d+)\)?$/gm)]
  return found.filter(([, line]) => line >= setup.first_line).map(([, line, column]) => line * 1e7 + +column)
}

function refuse(message, Kind = TypeError) {
  const error = new Kind(message)
  refusals.set(message, positions(error.stack)[0])
  return error
}

const chains = new Map()
function chainHere() {
  const stack = new Error().stack
  let chain = chains.get(stack)
  if (!chain) {
    const found = positions(stack)
    const isIn = spans => found.some(at => spans.some(([from, to]) => from <= at && at <= to))
    chain = { key: found.join(), at: found[0], repeats: isIn(setup.loops), isCaught: isIn(setup.tries) }
    chains.set(stack, chain)
  }
  return chain
}

const schemas = new WeakMap()
function formOf(site, options, phase) {
  const { schema, model, effort, agentType, isolation } = options
  if (schema && !schemas.has(Object(schema))) {
    const fault = schemaFault(schema)
    if (fault) throw refuse(`agent() cannot use this schema: ${fault}.`)
    schemas.set(schema, { json: stringify(schema), fields: Object.keys(schema.properties ?? {}).join() })
  }
  const chain = chainHere()
  const key = `${chain.key}|${schema ? schemas.get(schema).fields : '-'}`
  const whole = `${key}|${phase}|${model}|${effort}|${agentType}|${isolation}`
  let form = forms.get(whole)
  if (!form) {
    const given = [phase, model, effort, agentType, isolation].map(part => (part ? String(part) : null))
    form = { id: forms.size, origin: key, site, chain, given, schema: schema ? schemas.get(schema).json : null }
    forms.set(whole, form)
  }
  return form
}

const visits = new Map()
const nulls = new Set(setup.nulls)
const mayThrow = Object.values(setup.fixed).includes('throws')

function startAgent(site, prompt, options) {
  if (calls.length >= setup.room) {
    isFull = true
    return NativePromise.reject(Object.assign(new Error('too many agents'), { name: 'WorkflowAgentCapError' }))
  }
  let form
  try {
    prompt = String(prompt)
    form = formOf(site, (options ??= {}), options.phase ?? currentPhase)
  } catch (error) {
    return NativePromise.reject(error)
  }
  form.opening ??= prompt.slice(0, 200)
  const here = form.origin + lane.path
  let visit = visits.get(here)
  if (!visit) visits.set(here, (visit = { made: 0, answered: 0 }))
  const spot = lane.spot + 101 * visit.made
  const place = `${here}#${visit.made++}`
  const label = options.label ? String(options.label) : null
  const at = { origin: form.origin, source: sourceOf(place), spot, round: form.chain.repeats ? visit.answered : 0 }
  const call = { form, label, place, lane, source: at.source, point: [], isCaught: form.chain.isCaught }
  const future = new Future(call.point)
  future.call = call
  point.push((lane.last = calls.length))
  calls.push(call)
  if (lane.open++ && lane.id) endOnlyOnce(lane)
  promptChars += prompt.length
  if (setup.with_prompts) prompts.push(prompt)
  const known = setup.past && recall(call, prompt)
  if (known?.hangs) return future
  const deliver = () => {
    visit.answered++
    call.lane.open--
    answered++
    const fails = nulls.has(place) || setup.fixed[`fails ${form.origin}`]
    call.answer = fails ? null : known ? known.result : answer(options.schema, prompt, at)
    future.settle(fails === 'throws' ? NativePromise.reject(new Error('the agent failed')) : call.answer)
  }
  deliver.order = known?.order ?? 1 // real results have times up to 0, and come first
  results[setup.past ? 'insert' : 'add'](deliver)
  return future
}

// Calls that run side by side in one lane can each throw, and its fan-out must hear of only one end.
function endOnlyOnce(own) {
  if (own.endsOnce || own.isOver) return
  const once = gate(JOIN, 1)
  once.point.push(own.end)
  own.end = once.node
  own.endsOnce = true
}

function fanOut(length, isPipeline, startBranch) {
  if (length > setup.max_items) {
    const over = gate(TOO_MANY_ITEMS)
    const future = new Future(over.point)
    point.push(over.node)
    const error = new Error(`${length} items are more than the limit of ${setup.max_items}`)
    joins.add(() => future.settle(NativePromise.reject(Object.assign(error, { name: 'WorkflowItemCapError' }))))
    return future
  }
  if (!length) return NativePromise.resolve([])
  const [fork, join, parent] = [gate(FAN_OUT), gate(JOIN), lane]
  const [future, after, nth] = [new Future(join.point), parent.last, parent.forks++]
  const outcomes = Array(length).fill(null)
  const width = min(length, setup.widest)
  const weight = (parent.weight * length) / width
  let [left, opensUpTo] = [width, undefined]
  point.push(fork.node)
  branchesAsked += width

  const arrive = () => {
    if (--left) return
    for (let skipped = width; skipped < length; skipped++) outcomes[skipped] = outcomes[skipped % width]
    joins.add(() => future.settle(outcomes))
  }
  turns.add(() => {
    const index = fork.count++
    const [path, spot] = [`${parent.path}/${index}`, (parent.spot * 37 + index) % 1_000_003]
    const own = { id: lanes.length, path, spot, weight, last: -1, forks: 0, open: 0, end: join.node }
    own.facts = [parent.id, after, nth, index, isPipeline, weight]
    lanes.push((lane = own))
    fork.branches.push((point = []))
    join.count++
    opensUpTo ??= branchesAsked + MOST_WAITING_BRANCHES
    // Nested fan-outs can ask for millions of branches, and those past the agent cap all end in null.
    const isLast = isFull || branchesAsked > opensUpTo
    if (isLast) left -= width - fork.count
    else if (fork.count < width) turns.again()
    isCut ||= isLast && fork.count < width
    startBranch(index, outcome => {
      outcomes[index] = outcome ?? null
      point.push(own.end)
      own.isOver = true
      arrive()
    })
  })
  return future
}

// Calls `proceed` with what `work` gives, now or later, or `fail` if it throws.
function attempt(work, proceed, fail) {
  let outcome
  try {
    outcome = work()
  } catch (error) {
    return fail(error)
  }
  if (outcome instanceof Future && outcome.call && !mayThrow) outcome.listen(proceed)
  else NativePromise.resolve(outcome).then(proceed, fail)
}

const endsInNull = end => error => {
  if (error instanceof InternalError || is(/call stack/, error?.message)) ending ??= failure(error)
  end(null)
}

function parallel(thunks) {
  if (!Array.isArray(thunks) || thunks.some(thunk => typeof thunk !== 'function')) {
    return NativePromise.reject(refuse('parallel() takes an array of functions. Wrap each call: () => agent(...).'))
  }
  thunks = [...thunks]
  return fanOut(thunks.length, false, (index, end) => attempt(thunks[index], end, endsInNull(end)))
}

function pipeline(items, ...stages) {
  if (!Array.isArray(items) || stages.some(stage => typeof stage !== 'function')) {
    return NativePromise.reject(refuse('pipeline() takes an array, then a function for each stage.'))
  }
  items = [...items]
  return fanOut(items.length, true, (index, end) => {
    const pass = (stage, previous) => {
      if (lane.last >= 0 && calls[lane.last].answer === previous) calls[lane.last].isPassedOn = true
      if (previous === null || stage === stages.length) return end(previous)
      attempt(() => stages[stage](previous, items[index], index), next => pass(stage + 1, next), endsInNull(end))
    }
    pass(0, items[index])
  })
}

function gather(promises, settled) {
  const all = [...promises]
  if (!all.length) return NativePromise.resolve([])
  const [join, outcomes] = [gate(JOIN, all.length), []]
  const future = new Future(join.point)
  let left = all.length
  const arrive = (index, outcome) => {
    outcomes[index] = outcome
    point.push(join.node)
    if (!--left) joins.add(() => future.settle(outcomes))
  }
  const fail = error => {
    if (left < 0) return
    left = -1
    future.after = point
    joins.add(() => future.settle(NativePromise.reject(error)))
  }
  all.forEach((one, index) => {
    if (settled && one?.call) one.call.isCaught = true
    NativePromise.resolve(one).then(
      value => arrive(index, settled ? { status: 'fulfilled', value } : value),
      reason => (settled ? arrive(index, { status: 'rejected', reason }) : fail(reason)),
    )
  })
  return future
}

function setTimeout(callback, delayMs, ...rest) {
  const sleep = gate(SLEEP, min(max(floor(+delayMs) || 0, 0), 2 ** 31))
  const [id, own] = [++timerCount, lane]
  point.push(sleep.node)
  const fire = () => {
    point = sleep.point
    lane = own
    callback(...rest)
  }
  timers.set(id, { dueMs: clockMs + sleep.count, fire })
  return id
}

// Timers wait until no agent does, so a timeout never beats the agent that it guards.
function nextTimer() {
  let first
  for (const timer of timers) if (!first || timer[1].dueMs < first[1].dueMs) first = timer
  if (!first) return undefined
  timers.delete(first[0])
  clockMs = first[1].dueMs
  return first[1].fire
}

const bodies = new Map()
const setPhase = title => void (currentPhase = String(title))

async function workflow(reference, args) {
  const name = String(reference?.scriptPath ?? reference?.name ?? reference)
  if (!bodies.has(name)) {
    missingChildren.add(name)
    throw new Error(`workflow('${name}'): no workflow with that name`)
  }
  const nested = async () => {
    throw refuse('workflow() cannot be called from a child workflow.', Error)
  }
  return bodies.get(name)(args, nested)()
}

function failure(error) {
  const [name, message] = error instanceof Error ? [error.name, error.message] : ['Error', stringify(error)]
  return { error: String(name), message: String(message).slice(0, 400), at: refusals.get(message) ?? positions(error?.stack)[0] }
}

function finish(kind, how) {
  point.push(gate(kind).node)
  ending ??= how
}

function returned(result) {
  if (Array.isArray(result) && result.length > setup.max_items) {
    return finish(CRASH, failure(new Error(`it returns an array of more than ${setup.max_items} entries`)))
  }
  const isRecord = result && typeof result === 'object' && !Array.isArray(result)
  const said = isRecord ? Object.getOwnPropertyDescriptor(result, 'error')?.value : result
  finish(RETURN, { shape: isRecord ? Object.keys(result).join() : typeof result, message: typeof said === 'string' ? said.slice(0, 400) : '' })
}

const [sites, ownSites] = [[], new Set()]
const agent = (prompt, options) => startAgent(-1, prompt, options)
const ignore = () => {}
Object.assign(globalThis, {
  agent,
  parallel,
  pipeline,
  setTimeout,
  clearTimeout: id => void timers.delete(id),
  phase: setPhase,
  log: ignore,
  console: { log: ignore, info: ignore, debug: ignore, error: ignore, warn: ignore },
  budget: { total: null, spent: () => answered * OUTPUT_TOKENS_PER_AGENT, remaining: () => Infinity },
  // The source is rewritten so that `agent(` reads `$site(n, agent)(`. A script may have an `agent` of its own.
  $site: (n, callee) => (callee === agent ? (sites[n] ??= (prompt, options) => startAgent(n, prompt, options)) : (ownSites.add(n), callee)),
})
patch(NativePromise, 'all', promises => gather(promises, false))
patch(NativePromise, 'allSettled', promises => gather(promises, true))
likeTheClient()
watchText()

const takePrompts = () => ((takenChars = promptChars), prompts.splice(0))

return (command, name, body) => {
  if (command === 'step') {
    if (prompts.length && promptChars - takenChars > 1e6) return stringify(takePrompts())
    const event = !ending && (joins.take() ?? turns.take() ?? results.take() ?? nextTimer())
    try {
      if (event) event()
    } catch (error) {
      finish(CRASH, failure(error))
    }
    return !!event
  }
  if (command === 'define') return void bodies.set(name, body)
  if (command === 'start') {
    const args = 'args' in setup ? setup.args : inferredArgs()
    return void body(args, workflow)().then(returned, error => finish(CRASH, failure(error)))
  }
  for (const shared of [Object, Array]) delete shared.prototype.toJSON
  return stringify({
    entry,
    calls: calls.map(c => [c.form.id, c.label, c.place, c.lane.id, c.point, c.source.code, c.source.words, c.isCaught, !!c.isPassedOn, c.past ?? -1]),
    gates: gates.map(g => [g.kind, g.count, g.point, g.branches]),
    lanes: lanes.slice(1).map(one => [one.end, ...one.facts]),
    forms: [...forms.values()].map(f => [f.origin, f.site, f.chain.at ?? 0, ...f.given, f.schema, f.opening]),
    unknowns: setup.with_prompts ? {} : Object.fromEntries([...unknowns].filter(([, one]) => one.is_read !== false)),
    prompts: takePrompts(),
    prompt_chars: promptChars,
    refusals: [...refusals],
    missing_children: [...missingChildren],
    own_sites: [...ownSites],
    is_full: isFull || isCut,
    ending,
  })
}

// The graph that an execution records instead of starting agents.
//
// Things happen one event at a time, and Python drains the promise jobs after each. Whatever the script does
// meanwhile was caused by that event, and joins its `point`: the list of nodes that follow it.
// Call c is node c and gate g is node ~g, as in a Plan.

const Gate = { JOIN: 0, FAN_OUT: 1, SLEEP: 3, TOO_MANY_ITEMS: 4, RETURN: 5, CRASH: 6 } // as in model/plan.py
const NativePromise = Promise

class Queue {
  events = []
  next = 0

  add(event) {
    this.events.push(event)
  }

  // Adds an event ahead of those whose `order` is later.
  insert(event) {
    let index = this.events.length
    while (index > this.next && this.events[index - 1].order > event.order) index--
    this.events.splice(index, 0, event)
  }

  take() {
    return this.next < this.events.length ? this.events[this.next++] : undefined
  }

  // Puts back the event that was taken last, so that it happens again.
  repeat() {
    this.next--
  }
}

// Events come from the first of these that has one, which is the order of the client.
const wakings = new Queue()
const turns = new Queue()
const results = new Queue()

const entry = []
const gates = []
// A lane is a branch of a fan-out. Lane 0 is the script's own.
const lanes = [{ id: 0, fanOut: -1, isItem: false, path: '', spot: 0, weight: 1, lastCall: -1, openCalls: 0 }]
let point = entry
let lane = lanes[0]
let ending = null

function addGate(kind, count = 0) {
  const gate = { kind, count, node: ~gates.length, point: [], branches: [] }
  gates.push(gate)
  return gate
}

// A promise that knows who waits for it. Waiting later than where it was made is a join of the two.
class Future {
  constructor(after, call) {
    this.after = after
    this.call = call // if it is the answer to one
    this.madeAt = point
    this.waiters = []
  }

  // Like `then`, but without a promise job, and only for a future that cannot be rejected.
  listen(proceed) {
    const waiter = { proceed, point, lane }
    if (this.waiters) this.waiters.push(waiter)
    else this.wakeSoon(waiter)
  }

  then(proceed, recover) {
    return new NativePromise(resolve => this.listen(resolve)).then(proceed, recover)
  }

  catch(recover) {
    if (this.call) this.call.isCaught = true
    return this.then(undefined, recover)
  }

  settle(outcome) {
    const waiters = this.waiters
    this.outcome = outcome
    this.waiters = null
    for (let index = 1; index < waiters.length; index++) this.wakeSoon(waiters[index])
    if (waiters.length) this.wake(waiters[0])
  }

  // Settles it in an event of its own.
  settleSoon(outcome) {
    wakings.add(() => this.settle(outcome))
  }

  rejectSoon(error) {
    wakings.add(() => this.settle(NativePromise.reject(error)))
  }

  wakeSoon(waiter) {
    wakings.add(() => this.wake(waiter))
  }

  wake(waiter) {
    point = this.after
    lane = waiter.lane
    if (waiter.point !== this.madeAt && waiter.point !== point) {
      const join = addGate(Gate.JOIN, 2)
      point.push(join.node)
      waiter.point.push(join.node)
      point = join.point
    }
    waiter.proceed(this.outcome)
  }
}
Object.setPrototypeOf(Future.prototype, NativePromise.prototype)
patch(Future.prototype, 'constructor', NativePromise)

function namedError(name, message) {
  return Object.assign(new Error(message), { name })
}

// What runs side by side: parallel(), pipeline() and Promise.all().

const MOST_WAITING_BRANCHES = 30_000
const MOST_THROWS = 20
const agentsMayThrow = Object.values(setup.fixed).includes('throws')

const moves = []
const branchThrows = new Map()
let branchesAsked = 0
let isCut = false

// Returns the future of a fan-out. `startBranch` gets a branch's index, and a function to call with its outcome.
function fanOut(length, kind, startBranch) {
  if (length > setup.max_items) return tooManyItems(length)
  const parent = lane
  const id = moves.length
  moves.push([calls.length, parent.id, id, kind])
  if (!length) return NativePromise.resolve([])

  const fork = addGate(Gate.FAN_OUT)
  const join = addGate(Gate.JOIN)
  const future = new Future(join.point)
  const outcomes = Array(length).fill(null)
  const width = min(length, setup.widest)
  let unfinished = width
  let mostBranchesAsked
  point.push(fork.node)
  branchesAsked += width

  function endBranch(branch, index, outcome) {
    outcomes[index] = outcome ?? null
    point.push(branch.end)
    branch.isOver = true
    unfinished--
    if (unfinished) return
    moves.push([calls.length, parent.id, id, 'join'])
    for (let skipped = width; skipped < length; skipped++) outcomes[skipped] = outcomes[skipped % width]
    future.settleSoon(outcomes)
  }

  function startNextBranch() {
    const index = fork.count
    fork.count++
    join.count++
    const branch = {
      id: lanes.length,
      parent,
      fanOut: id,
      isItem: kind === 'pipeline',
      path: `${parent.path}/${index}`,
      spot: (parent.spot * 37 + index) % SPOTS,
      weight: (parent.weight * length) / width,
      lastCall: -1,
      openCalls: 0,
      end: join.node,
    }
    lanes.push(branch)
    lane = branch
    point = []
    fork.branches.push(point)

    // Nested fan-outs can ask for millions of branches, and those past the agent cap all end in null.
    mostBranchesAsked ??= branchesAsked + MOST_WAITING_BRANCHES
    const unstarted = width - fork.count
    if (unstarted && (isFull || branchesAsked > mostBranchesAsked)) {
      unfinished -= unstarted
      isCut = true
    } else if (unstarted) {
      turns.repeat()
    }
    startBranch(index, outcome => endBranch(branch, index, outcome))
  }

  turns.add(startNextBranch)
  return future
}

function tooManyItems(length) {
  const gate = addGate(Gate.TOO_MANY_ITEMS)
  const future = new Future(gate.point)
  point.push(gate.node)
  future.rejectSoon(namedError('WorkflowItemCapError', `${length} items are more than the limit of ${setup.max_items}`))
  return future
}

// Calls `proceed` with what `work` gives, now or later. If it throws, the branch ends in null.
function runInBranch(work, proceed, endBranch) {
  function fail(error) {
    noteBranchThrow(error)
    endBranch(null)
  }
  let outcome
  try {
    outcome = work()
  } catch (error) {
    fail(error)
    return
  }
  if (outcome instanceof Future && outcome.call && !agentsMayThrow) outcome.listen(proceed)
  else NativePromise.resolve(outcome).then(proceed, fail)
}

// The client swallows these throws. Here a made-up answer may be their cause, so they are reported.
function noteBranchThrow(error) {
  const isRunaway = error instanceof InternalError || /call stack/.test(error?.message)
  if (isRunaway) {
    ending ??= describeThrow(error)
  } else if (branchThrows.size < MOST_THROWS && !/^Workflow/.test(error?.name)) {
    const thrown = describeThrow(error)
    branchThrows.set(thrown.at, thrown)
  }
}

function isFunction(value) {
  return typeof value === 'function'
}

function parallel(given) {
  const thunks = Array.isArray(given) ? [...given] : null // a copy has `undefined` in place of holes
  if (!thunks?.every(isFunction)) {
    return NativePromise.reject(refusal('parallel() takes an array of functions. Wrap each call: () => agent(...).'))
  }
  return fanOut(thunks.length, 'parallel', (index, endBranch) => runInBranch(thunks[index], endBranch, endBranch))
}

function pipeline(given, ...stages) {
  if (!Array.isArray(given) || !stages.every(isFunction)) {
    return NativePromise.reject(refusal('pipeline() takes an array, then a function for each stage.'))
  }
  const items = [...given]
  return fanOut(items.length, 'pipeline', (index, endBranch) => {
    function runStage(stage, previous) {
      const lastCall = calls[lane.lastCall]
      if (lastCall && lastCall.answer === previous) lastCall.isPassedOn = true
      if (previous === null || stage === stages.length) {
        endBranch(previous)
        return
      }
      const work = () => stages[stage](previous, items[index], index)
      runInBranch(work, next => runStage(stage + 1, next), endBranch)
    }
    runStage(0, items[index])
  })
}

// Stands in for Promise.all() and, with `isSettled`, for Promise.allSettled().
function gather(given, isSettled) {
  const promises = [...given]
  if (!promises.length) return NativePromise.resolve([])
  const join = addGate(Gate.JOIN, promises.length)
  const future = new Future(join.point)
  const outcomes = []
  let unfinished = promises.length
  let hasFailed = false

  function arrive(index, outcome) {
    outcomes[index] = outcome
    point.push(join.node)
    unfinished--
    if (!unfinished) future.settleSoon(outcomes)
  }

  function fail(index, reason) {
    if (isSettled) {
      noteBranchThrow(reason)
      arrive(index, { status: 'rejected', reason })
    } else if (!hasFailed) {
      hasFailed = true
      future.after = point
      future.rejectSoon(reason)
    }
  }

  for (const [index, promise] of promises.entries()) {
    if (isSettled && promise?.call) promise.call.isCaught = true
    NativePromise.resolve(promise).then(
      value => arrive(index, isSettled ? { status: 'fulfilled', value } : value),
      reason => fail(index, reason),
    )
  }
  return future
}

// setTimeout(). Timers wait until no agent does, so a timeout never beats the agent that it guards.

const LONGEST_DELAY_MS = 2 ** 31
const timers = new Map()
let timerCount = 0
let clockMs = 0

function setTimeout(callback, delay, ...given) {
  const delayMs = min(max(floor(+delay) || 0, 0), LONGEST_DELAY_MS)
  const sleep = addGate(Gate.SLEEP, delayMs)
  const sleepingLane = lane
  point.push(sleep.node)

  function fire() {
    point = sleep.point
    lane = sleepingLane
    callback(...given)
  }
  timerCount++
  timers.set(timerCount, { id: timerCount, dueMs: clockMs + delayMs, fire })
  return timerCount
}

function clearTimeout(id) {
  timers.delete(id)
}

// Returns the event of the timer that is due first, and moves the clock to it.
function takeTimer() {
  let first
  for (const timer of timers.values()) {
    if (!first || timer.dueMs < first.dueMs) first = timer
  }
  if (!first) return undefined
  timers.delete(first.id)
  clockMs = first.dueMs
  return first.fire
}

// What syntax/instrument.py lets the sandbox see of a script: its call sites, its conditions and some methods.
//
// Call sites are the calls to agent(), and to the script's own functions that lead to one.

const DEEPEST_PATH = 8
const sitesReached = new Set()
const pathsByKey = new Map()
// The sites that are being called from, as a node of a tree: `site` is the innermost, and `outer` has the rest.
let entered = { site: -1, outer: null, inner: new Map(), path: null }

// Returns a function that calls `callee` from this site.
function atSite(number, callee, receiver) {
  if (typeof callee !== 'function') return callee
  return function (...given) {
    const outer = entered
    entered = outer.inner.get(number) ?? keep(outer.inner, number, { site: number, outer, inner: new Map(), path: null })
    sitesReached.add(number)
    try {
      return callee.apply(receiver ?? this, given)
    } finally {
      entered = outer
    }
  }
}

// Returns a stand-in for an object, whose methods are called from this site.
function methodAtSite(number, owner) {
  return new Proxy({}, { get: (_, name) => atSite(number, owner[name], owner) })
}

// Returns the path of sites that leads to a node, and what the code around them says of it.
// A function that has waited for something has lost the sites that called it, as a stack trace would.
function pathOf(node) {
  const sites = []
  for (let at = node; at.outer; at = at.outer) sites.unshift(at.site)
  const key = sites.slice(-DEEPEST_PATH).join()
  if (pathsByKey.has(key)) return pathsByKey.get(key)
  const isAnyOf = numbers => sites.some(number => numbers.includes(number))
  return keep(pathsByKey, key, {
    key,
    site: node.site,
    hasRounds: isAnyOf(setup.sites_in_rounds),
    mayDryUp: isAnyOf(setup.sites_in_open_loops),
    isCaught: isAnyOf(setup.sites_in_try),
    forms: new Map(),
  })
}

// A script's conditions: which way each went, and taking the other way where made-up values never do.

const WAS_TRUE = 1
const WAS_FALSE = 2
const AFTER_AN_ANSWER = 4
const WAS_FORCED = 8
const NO_CASE = Symbol('matches no value')

const sidesSeen = Object.create(null)
const forcedSides = Object.create(null) // by condition
let conditionsTested = 0
let switchedOn

// Keys such as `branch 12 true` name a condition and the side that may be forced on it.
for (const key of [...Object.keys(setup.fixed), ...Object.keys(setup.odds)]) {
  if (!key.startsWith('branch ')) continue
  const [, number, side] = key.split(' ')
  forcedSides[number] = { subject: new Subject(key, ''), side: side === 'true', tests: 0 }
}

// Returns a condition's value, or the side that is forced on it.
function test(number, value, isLoop = false) {
  conditionsTested++
  const forced = forcedSides[number]
  if (forced && takesForcedSide(forced, isLoop) && Boolean(value) !== forced.side) {
    value = forced.side
    sidesSeen[number] |= WAS_FORCED
  }
  sidesSeen[number] |= (value ? WAS_TRUE : WAS_FALSE) | (answered ? AFTER_AN_ANSWER : 0)
  return value
}

function takesForcedSide(forced, isLoop) {
  const spot = forced.tests++
  // A loop is forced to start, or forced to stop, but never to go on for ever.
  if (isLoop && forced.side !== (spot === 0)) return false
  const place = { origin: lastAnswerOrigin, spot, round: 0 }
  return choose(forced.subject, place, () => describeYesOrNo('branch', 0, false)) === 0
}

// Returns the left side of `??`, or undefined if the right side is to be taken.
function testPresence(number, value) {
  return test(number, value !== undefined && value !== null) ? value : undefined
}

// Returns a callback of `filter`, `find`, `some` or `every` whose result is a condition.
function testEach(number, callback) {
  if (typeof callback !== 'function') return callback
  return function (...given) {
    return test(number, callback.apply(this, given))
  }
}

// Returns a list that a script goes over, after noting whether it has any entry.
function testAny(number, list) {
  sidesSeen[number] |= list?.length === 0 ? WAS_FALSE : WAS_TRUE
  return list
}

// Throws, at the start of a `try`, if its `catch` is to be taken.
function testTry(number) {
  if (test(number, false)) throw new Error('the agent failed')
}

// Returns the value of a `switch`, which its cases are about to be compared with.
function switchOn(value) {
  switchedOn = value
  return value
}

// Returns something that the `switch` finds equal to its value if, and only if, this case is to be taken.
function testCase(number, value) {
  return test(number, compare('===', switchedOn, value)) ? switchedOn : NO_CASE
}

// The script is rewritten so that `x.split(...)` reads `x.$split(...)`, for each method in syntax/instrument.py.
// `watcher` gets the receiver, the first two arguments, and a list of them all, which is quicker than spreading them.
// Where it returns undefined, the real method is called.
// The real ones stay as they are, since built-ins such as `replace` and these files rely on them.
function watch(name, watcher) {
  patch(Object.prototype, `$${name}`, function (...given) {
    const receiver = typeof this === 'object' && things.has(this) ? asTextIfThing(this) : this
    const answer = watcher(receiver, given[0], given[1], given)
    if (answer !== undefined) return answer
    const method = receiver[name]
    if (typeof method !== 'function') throw new TypeError(`${name} is not a function`)
    return method.apply(receiver, given)
  })
}

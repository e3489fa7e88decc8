// What a script cannot know before it runs: the lengths of lists, and choices among a few values.
// Each is looked up in `setup.odds` (drawn), then in `setup.fixed`, and otherwise takes its usual value.
// The .js files share one function scope, whose parameter is `setup`.

const { stringify, parse } = JSON
const { floor, min, max } = Math
const MOST_UNKNOWNS = 400
const unknowns = new Map()
let itemsLeft = 3 * setup.longest_list

// `at` says whose value it is: {origin, source, spot, round}. Spots number the draws of one unknown.
function meet(key, at, describe) {
  let unknown = unknowns.get(key)
  if (!unknown) {
    unknown = { origin: at.origin, draws: 0, ...describe() }
    if (unknowns.size < MOST_UNKNOWNS) unknowns.set(key, unknown)
  }
  if (at.round) unknown.repeats = true
  else unknown.draws++
  return unknown
}

// Steps of an irrational size cover the unit interval evenly, so even a few draws have the right mean.
const luck = (odds, at) => (odds.start + odds.step * at.spot) % 1

function poisson(mean, chance) {
  if (mean > 200) return floor(mean + Math.sqrt(mean) * 0.55 * Math.log(chance / (1 - chance)) + 0.5)
  let count = 0
  for (let term = Math.exp(-mean); (chance -= term) > 0 && count < 400; ) term *= mean / ++count
  return count
}

function lengthOf(key, at, describe) {
  const unknown = meet(key, at, () => ({ kind: 'list', least: 0, ...describe() }))
  const odds = setup.odds[key]
  const mean = (odds ? odds.mean : (setup.fixed[key] ?? setup.usual_length)) * setup.decay ** at.round
  const length = odds?.varies ? poisson(mean, luck(odds, at)) : floor(mean + (odds ? luck(odds, at) : 0))
  const longest = itemsLeft > 0 ? setup.longest_list : setup.usual_length // by then the agent cap is long past
  const bounded = min(max(unknown.least, min(length, unknown.most ?? Infinity)), longest)
  itemsLeft -= bounded
  return bounded
}

// The index of one of the unknown's options. With no usual one, they take turns.
function choose(key, at, describe) {
  const unknown = meet(key, at, describe)
  const odds = setup.odds[key]
  const fixed = setup.fixed[key]
  if (!odds && Array.isArray(fixed)) return fixed[+(unknown.draws > 1 || at.round > 0)] // the first, then the rest
  if (!odds) return fixed ?? unknown.usual ?? at.spot % unknown.options.length
  const drawn = luck(odds, at)
  return drawn < odds.chance
    ? odds.options[floor((drawn / odds.chance) * odds.options.length)]
    : odds.others[floor(((drawn - odds.chance) / (1 - odds.chance)) * odds.others.length)]
}

const oneOf = listed => new RegExp(`^(${listed.split(/\s+/).join('|')})$`)
const BAD = oneOf(`no not non none false red un(safe|known|clear|certain|verif|resolv|availab|confirm|support|test).*
  in(valid|complete|conclusive|sufficient).* fail.* err(or.*|s)? block.* refut.* reject.* abort.* broken skip.* missing
  empty stop.* halt.* fatal dirty duplicate conflict.* escalat.* stuck stale regress.* revise partial needs? exit
  timeout denied violations? already`)
const GOOD = oneOf(`ok okay yes true go green pass.* succe.* valid.* ready approv.* accept.* real confirm.* verified
  done complete.* clean found exists? fixed resolved safe sound proceed keep holds upheld correct lgtm ship converged
  satisfied sufficient supported available applied built merged committed written reproduced relevant score confidence`)

// 1 for words that mean that the work goes well, -1 for the opposite, otherwise 0.
function mood(text) {
  const words = String(text).replace(/([a-z])([A-Z])/g, '$1 $2').toLowerCase().split(/[^a-z]+/)
  const bad = words.filter(word => is(BAD, word))
  if (bad.length === 2 && is(/^no[nt]?$/, bad[0])) return 1 // as in noErrors
  return bad.length ? -1 : +words.some(word => is(GOOD, word))
}

// Made-up text is a unique word that names the answer it is part of, so it can be traced into later prompts.
const WORD = /zq[0-9a-z]{9}/i
const WORDS = /zq[0-9a-z]{9}/g
const words = new Map()

function sourceOf(place) {
  let hash = 0
  for (let i = 0; i < place.length; i++) hash = (hash * 131 + place.charCodeAt(i)) % 2176782317
  return { code: hash.toString(36).padStart(6, '0'), words: 0 }
}

function word(key, name, at, isWhole = false) {
  const made = 'zq' + (1296 + (at.source.words++ % 45360)).toString(36) + at.source.code
  words.set(made, { key, name, at, isWhole })
  return made
}

const { test: regexTest } = RegExp.prototype
const { includes, indexOf, match, split } = String.prototype
const is = (pattern, text) => regexTest.call(pattern, text)

function madeUp(text) {
  if (text.length > 300 || !(includes.call(text, 'zq') || includes.call(text, 'ZQ'))) return undefined
  return words.get(WORD.exec(text)?.[0].toLowerCase())
}

// A pattern that spells out a whole format, such as a commit's hash. A real value would have it.
const FORMAT = /^\^.*(\[[^^]|\\[dw]).*\$$/

// Whether made-up text holds a pattern is one more unknown.
function holds(text, pattern, really) {
  const made = madeUp(text)
  if (!made || madeUp((pattern = String(pattern?.source ?? pattern)))) return really
  const describe = () => {
    const tone = mood(pattern.replace(/\\./g, ' '))
    const isAnswer = made.isWhole && made.at.origin
    const usual = isAnswer && tone ? +(tone < 0) : +!(really || (!isAnswer && is(FORMAT, pattern)))
    const options = [true, false]
    return { kind: 'test', name: made.name, pattern, options, moods: [tone, -tone], usual, is_whole: made.isWhole }
  }
  return choose(`${made.key} holds ${pattern}`, made.at, describe) === 0
}

function patch(owner, name, method) {
  Object.defineProperty(owner, name, { value: method, writable: true, configurable: true })
}

// Scripts read free text with these, and each use on made-up text becomes an unknown.
function watchText() {
  for (const name of ['includes', 'startsWith', 'endsWith']) {
    const plain = String.prototype[name]
    patch(String.prototype, name, function (part, from) {
      return holds(String(this), part, plain.call(this, part, from))
    })
  }
  patch(String.prototype, 'indexOf', function (part, from) {
    const found = indexOf.call(this, part, from)
    return found < 0 && part?.length > 1 && !from && holds(String(this), part, false) ? 0 : found
  })
  patch(RegExp.prototype, 'test', function (text) {
    return holds(String(text), this, is(this, text))
  })
  patch(String.prototype, 'match', function (pattern) {
    const text = String(this)
    const found = match.call(text, pattern)
    if (found || !holds(text, pattern, false)) return found
    return Object.assign(Array(4).fill(text), { index: 0, input: text, groups: new Proxy({}, { get: () => text }) })
  })
  patch(String.prototype, 'split', function (separator, limit) {
    const made = words.get(String(this))
    if (!made?.isWhole || !is(/\n|\\n|,/, separator?.source ?? separator)) {
      return split.call(this, separator, limit)
    }
    const name = made.at.origin ? 'lines' : made.name
    made.parts ??= Array.from({ length: lengthOf(`${made.key} parts`, made.at, () => ({ name })) }, (_, i) =>
      word(`${made.key}[]`, name, within(made.at, i)),
    )
    return made.parts.slice(0, limit)
  })
}

const within = (at, index) => ({ ...at, spot: (at.spot * 31 + index) % 1_000_003, index, depth: (at.depth ?? 0) + 1 })

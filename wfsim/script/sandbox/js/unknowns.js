// What a script cannot know before it runs: the lengths of lists, and choices among a few values.
// Each is looked up in `setup.odds` (drawn), then in `setup.fixed`, and otherwise takes its usual value.
//
// The .js files share one function scope, whose parameter is `setup`. A `place` says whose value is being made up:
//   origin  the call that answers it, or '' for args
//   source  the answer that it is part of
//   spot    a number that tells the draws of one unknown apart
//   round   how many rounds of a loop or a recursion came before
//   entry   the entry of a list that it is in, if any

const { stringify, parse } = JSON
const { floor, min, max } = Math

const MOST_UNKNOWNS = 400
const SPOTS = 1_000_003
const ID = /^(id|key|ref|slug)s?$|(_id|Id|ID|_key|Key)s?$/
const subjectsMet = []
let entriesLeft = 3 * setup.longest_list

// A part of the answers from one origin, or of the args, or something that the script asks of such a part.
// There is one for each key, so that what the setup says of it is looked up once and not for each value.
class Subject {
  constructor(key, name, whole) {
    this.key = key
    this.name = name // of its field
    this.whole = whole // the subject that it is a part of, if any
    this.isId = ID.test(name)
    this.odds = setup.odds[key]
    this.fixed = setup.fixed[key]
    this.unknown = undefined // its facts, once it has been drawn
    this.parts = undefined
  }

  // Returns the subject whose key is this one's with an ending, such as `.file` or `[]`.
  part(ending, name = this.name) {
    this.parts ??= new Map()
    let part = this.parts.get(ending)
    if (!part) {
      part = new Subject(this.key + ending, name, this)
      this.parts.set(ending, part)
    }
    return part
  }

  // Returns whether the script has read it. What lies inside a field that it never read is unread too.
  isRead() {
    return this.unknown?.is_read !== false && (this.whole?.isRead() ?? true)
  }
}

// Returns a subject's unknown, and counts the draw. The first time, `describe` gives its facts from the place.
function meet(subject, place, describe) {
  if (!subject.unknown) {
    subject.unknown = { origin: place.origin, draws: 0, name: subject.name, ...describe(place) }
    if (subjectsMet.length < MOST_UNKNOWNS) subjectsMet.push(subject)
  }
  const unknown = subject.unknown
  if (place.round) unknown.repeats = true
  else unknown.draws++
  return unknown
}

// Returns a number from 0 to 1. Steps of an irrational size cover them evenly, so even a few have the right mean.
function luck(odds, place) {
  return (odds.start + odds.step * place.spot) % 1
}

// Returns the count that this share of a Poisson distribution lies below.
function poisson(mean, share) {
  if (mean > 200) {
    const score = 0.55 * Math.log(share / (1 - share)) // the logistic curve is close to the normal one
    return floor(mean + Math.sqrt(mean) * score + 0.5)
  }
  let count = 0
  let chance = Math.exp(-mean)
  let left = share - chance
  while (left > 0 && count < 400) {
    count++
    chance *= mean / count
    left -= chance
  }
  return count
}

// Returns a schema's bound as a whole number, or undefined if it is none.
function asBound(bound) {
  if (Number.isFinite(bound) && bound >= 0) return floor(bound)
  return undefined
}

// Returns the facts of a list that has no schema.
function describeList(place) {
  return { kind: 'list', is_nested: !!place.entry }
}

// Returns the length of a list. `describe` may give its bounds, `least` and `most`.
function lengthOf(subject, place, describe) {
  meet(subject, place, describe)
  return drawnLength(subject, place, subject.fixed ?? setup.usual_length)
}

function drawnLength(subject, place, usual) {
  const { odds, unknown } = subject
  const decay = place.round && !place.source.isSteady ? setup.decay ** place.round : 1
  let length
  if (!odds) length = floor(usual * decay)
  else if (odds.varies) length = poisson(odds.mean * decay, luck(odds, place))
  else length = floor(odds.mean * decay + luck(odds, place))

  length = max(unknown.least ?? 0, min(length, unknown.most ?? Infinity))
  // Once this many entries have been made up, the agent cap is long past.
  length = min(length, entriesLeft > 0 ? setup.longest_list : setup.usual_length)
  entriesLeft -= length
  return length
}

// Returns the index of one of an unknown's options.
function choose(subject, place, describe) {
  meet(subject, place, describe)
  return drawnOption(subject, place)
}

function drawnOption(subject, place) {
  const { odds, fixed, unknown } = subject
  if (odds) {
    const drawn = luck(odds, place)
    if (drawn < odds.chance) return pick(odds.options, drawn / odds.chance)
    return pick(odds.others, (drawn - odds.chance) / (1 - odds.chance))
  }
  if (typeof fixed === 'object') {
    const isFirstDraw = unknown.draws <= 1 && !place.round
    return isFirstDraw ? fixed[0] : fixed[1]
  }
  // With no usual option, they take turns.
  return fixed ?? unknown.usual ?? place.spot % unknown.options.length
}

function pick(options, share) {
  return options[floor(share * options.length)]
}

// Returns 1 for a text in the script that sounds like success, -1 for one that sounds like trouble, or else 0.
function moodOf(text) {
  return Object.hasOwn(setup.moods, text) ? setup.moods[text] : 0
}

let listCount = 0

// Returns a list whose entries `make` makes up, each from a place of its own.
function madeUpList(subject, place, length, make) {
  const list = { id: listCount++, subject }
  const entries = []
  for (let index = 0; index < length; index++) {
    entries.push(
      make({
        origin: place.origin,
        source: place.source,
        round: place.round,
        spot: (place.spot * 31 + index) % SPOTS,
        entry: { list, index, outer: place.entry, seenBy: null },
      }),
    )
  }
  return entries
}

// Adds a method that `for...in` does not list, as the built-in ones are.
function patch(owner, name, method) {
  Object.defineProperty(owner, name, { value: method, writable: true, configurable: true })
}

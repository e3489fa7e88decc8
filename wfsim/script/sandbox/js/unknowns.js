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
    return this.parts.get(ending) ?? keep(this.parts, ending, new Subject(this.key + ending, name, this))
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

// Returns the facts of a choice between true and false. `mood` is that of true.
function describeYesOrNo(kind, mood, isUsuallyTrue) {
  return { kind, options: [true, false], moods: [mood, -mood], usual: isUsuallyTrue ? 0 : 1 }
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
  const { origin, source, round } = place
  const list = { id: listCount++, subject }
  const entries = []
  for (let index = 0; index < length; index++) {
    const entry = { list, index, outer: place.entry, seenBy: null }
    entries.push(make({ origin, source, round, spot: (place.spot * 31 + index) % SPOTS, entry }))
  }
  return entries
}

// Puts a value in a map, and returns it.
function keep(map, key, value) {
  map.set(key, value)
  return value
}

// Adds a method that `for...in` does not list, as the built-in ones are.
function patch(owner, name, method) {
  Object.defineProperty(owner, name, { value: method, writable: true, configurable: true })
}

// Made-up text is a unique word that names the answer it is part of, so it can be traced into later prompts.

const WORD_START = 'zq'
const WORD_LENGTH = 13
const LONGEST_TEXT_OF_A_WORD = 300
const CODES = 2176782317 // the largest prime with six digits in base 36
const SERIAL_DIGITS = 5 // decimal, so that ids still differ when a script keeps only their digits
const SERIALS = 10 ** SERIAL_DIGITS - 1
const wordStarts = []
const words = new Map()

// Returns a hash of a text. `hash` is that of any text before it.
function hashOf(text, hash) {
  for (let i = 0; i < text.length; i++) hash = (hash * 131 + text.charCodeAt(i)) % CODES
  return hash
}

// Returns the source of an answer to a prompt, or of the args. Its words end in `code`, and `words` counts them.
// The lists of a steady one do not shrink from round to round.
function newSource(hash, prompt, isSteady = false) {
  return { code: hash.toString(36).padStart(6, '0'), words: 0, prompt, isSteady }
}

// Returns a new word. `isWhole` is for all of an answer in free text, or all of an arg.
function newWord(subject, place, isWhole = false) {
  const source = place.source
  const serial = source.words++ % SERIALS
  wordStarts[serial] ??= WORD_START + String(serial + 1).padStart(SERIAL_DIGITS, '0')
  const text = wordStarts[serial] + source.code
  words.set(text, { text, subject, place, isWhole })
  return text
}

// Returns the word that a value starts with, in either case, if it is text that does.
function wordOf(value) {
  if (typeof value !== 'string' || (value[1] !== 'q' && value[1] !== 'Q')) return undefined
  const exact = value.length === WORD_LENGTH ? words.get(value) : undefined // as most are, and much quicker
  return exact ?? words.get(value.slice(0, WORD_LENGTH).toLowerCase())
}

// Returns the word that a value is, with nothing else but blanks.
function loneWord(value) {
  if (typeof value !== 'string' || value.length > 2 * WORD_LENGTH) return undefined
  return words.get(value) ?? words.get(value.trim().toLowerCase())
}

// Returns the first word in a short text. A long one is the script's own writing, whatever it quotes.
function wordIn(value) {
  if (typeof value !== 'string' || value.length > LONGEST_TEXT_OF_A_WORD) return undefined
  if (!value.includes('zq') && !value.includes('ZQ')) return undefined
  return wordOf(value) ?? wordsIn(value.toLowerCase())[0]
}

// Returns all the words in a text, in order.
function wordsIn(text) {
  const found = []
  const pieces = text.split(WORD_START)
  let at = pieces[0].length
  for (let index = 1; index < pieces.length; index++) {
    const word = words.get(text.slice(at, at + WORD_LENGTH))
    if (word) found.push(word)
    at += WORD_START.length + pieces[index].length
  }
  return found
}

// Returns all the words in the prompt that a source answers.
function wordsShown(source) {
  source.wordsShown ??= wordsIn(source.prompt)
  source.prompt = null
  return source.wordsShown
}

// Returns what `text.indexOf(part)` does. QuickJS splits a long text four times as fast as it searches one.
function placeIn(text, part) {
  const at = text.split(part, 1)[0].length
  return at < text.length ? at : -1
}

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

// How a script reads made-up text: by searching it or cutting it up, by comparing it, and as a table's key.
//
// What it searches for may be there, and what it cuts up has pieces.

// A pattern that spells out a whole format, such as a commit's hash. A real value would have it.
const FORMAT = /^\^.*(\[[^^]|\\[dw]).*\$$/
// What stands between the parts of one name, such as `src/a.ts:12`, and not between the entries of a list.
const WITHIN_A_NAME = /^[/\\.:_=#@-]{1,3}$|^\[[^\]]*\/[^\]]*\]\+?$|^\\[/.]$/
const LEAST_GROUPS = 6
// How many pieces a name has. The search hears of this choice only after a throw that too few may have caused.
const piecesOfAName = new Subject('pieces', 'pieces')
const PIECE_COUNTS = [3, 12]

function isAnswer(word) {
  return word.isWhole && word.place.origin !== ''
}

// Returns whether a text holds a pattern. For made-up text that is an unknown, and `really` is only its usual value.
function holds(text, pattern, really) {
  const word = wordIn(text)
  const source = String(pattern?.source ?? pattern)
  if (!word || wordIn(source)) return really

  function describe() {
    const mood = moodOf(source)
    let isUsual = really
    if (isAnswer(word) && mood) isUsual = mood > 0
    else if (!isAnswer(word) && FORMAT.test(source)) isUsual = true
    return { ...describeYesOrNo('pattern', mood, isUsual), pattern: source, is_whole: word.isWhole }
  }
  return choose(word.subject.part(` holds ${source}`), word.place, describe) === 0
}

// Returns the list that a script cuts a word into.
function linesOf(word) {
  if (!word.lines) {
    const name = isAnswer(word) ? 'lines' : word.subject.name
    const list = word.subject.part(' parts', name)
    const line = word.subject.part('[]', name)
    const length = lengthOf(list, word.place, describeList)
    word.lines = madeUpList(list, word.place, length, place => newWord(line, place))
  }
  return word.lines.slice()
}

// Returns the parts of a word that is one name.
function piecesOf(word) {
  if (!word.pieces) {
    const describe = () => ({ kind: 'choice', options: PIECE_COUNTS, moods: [0, 0], usual: 0, is_read: false })
    const length = PIECE_COUNTS[choose(piecesOfAName, { ...word.place, origin: '' }, describe)]
    word.pieces = Array.from({ length }, () => newWord(word.subject, word.place))
  }
  return word.pieces.slice()
}

// Returns the parts of an answer that has markers in it. Each is as good as a whole answer, and none is a list's entry.
function sectionsOf(word) {
  word.sections ??= piecesOf(word).map(() => newWord(word.subject, word.place, true))
  return word.sections.slice()
}

// Returns what a regex would give on matching a text, with the text as every group.
function matchOf(text, pattern) {
  const openings = String(pattern).split('(').length - 1
  const match = Array(max(openings + 1, LEAST_GROUPS)).fill(text)
  match.index = 0
  match.input = text
  match.groups = new Proxy({}, { get: () => text })
  return match
}

function firstMatch(text, pattern) {
  const real = text.match(pattern)
  if (real) return real
  return holds(text, pattern, false) ? matchOf(text, pattern) : null
}

// Returns the word whose lines a global regex would find, if the text is one.
function listSearchedIn(text, pattern) {
  const word = loneWord(text)
  if (pattern?.global && word?.place.origin) return word
  return undefined
}

// Returns the position of something in made-up text, or undefined to leave that to the real method.
function positionIn(text, part, from) {
  const word = wordIn(text)
  if (!word || from || text.includes(part)) return undefined
  if (part === '{' || part === '[') return 0 // the script is looking for JSON
  if (part?.length > 1 && holds(text, part, false)) return 0
  return undefined
}

for (const name of ['startsWith', 'endsWith']) {
  watch(name, (text, part, from) => {
    if (!wordIn(text)) return undefined
    return holds(text, part, text[name](part, from))
  })
}
watch('lastIndexOf', (text, part) => {
  if (loneWord(text) && (part === '}' || part === ']')) return text.length - 1
  return undefined
})
watch('search', (text, pattern) => {
  if (!wordIn(text)) return undefined
  return holds(text, pattern, text.search(pattern) >= 0) ? 0 : -1
})
watch('test', (pattern, text) => {
  if (!(pattern instanceof RegExp)) return undefined
  return holds(String(text), pattern, pattern.test(text))
})
watch('match', (text, pattern) => {
  if (!wordIn(text)) return undefined
  const list = listSearchedIn(text, pattern)
  return list ? linesOf(list) : firstMatch(text, pattern)
})
watch('matchAll', (text, pattern) => {
  const list = listSearchedIn(text, pattern)
  return list ? linesOf(list).map(line => matchOf(line, pattern)).values() : undefined
})
watch('exec', (pattern, text) => {
  if (!(pattern instanceof RegExp) || !wordIn(text)) return undefined
  const list = listSearchedIn(text, pattern)
  if (!list) return pattern.global ? undefined : firstMatch(text, pattern)
  const line = linesOf(list)[pattern.lastIndex]
  pattern.lastIndex = line ? pattern.lastIndex + 1 : 0
  return line ? matchOf(line, pattern) : null
})
watch('split', (text, separator, limit) => {
  const word = loneWord(text)
  if (!word || !separator) return undefined
  const between = String(separator.source ?? separator)
  const isList = word.isWhole ? isAnswer(word) || !WITHIN_A_NAME.test(between) : isBetweenEntries(word, between)
  return (isList ? linesOf(word) : piecesOf(word)).slice(0, limit)
})
patch(Object.prototype, '$splitForParts', function (separator, limit) {
  const word = loneWord(this)
  if (!word || !separator || !isAnswer(word)) return this.$split(separator, limit)
  return sectionsOf(word).slice(0, limit)
})

// Returns whether cutting a field at this separator gives a list. An entry of a list is one line, whatever it holds.
function isBetweenEntries(word, separator) {
  if (word.place.entry) return /\n|\\n|,/.test(separator) && !word.subject.key.endsWith('[]')
  return !WITHIN_A_NAME.test(separator.trim())
}

// Whether made-up text is one of the values that a script compares it with or looks it up among.
//
// No real value is guessed beforehand. The first comparison decides, as an unknown, and the word then keeps that
// meaning, so that later comparisons agree with it.

const MOST_CANDIDATES = 7
const writtenTexts = new Set(setup.written_texts)
// Tables whose keys are themselves made up. Listing their keys at each look-up would take quadratic time.
const tablesOfWords = new WeakSet()

// Returns the first few of some values, if all are texts that an answer could hold, and otherwise none.
function candidatesAmong(values) {
  const candidates = []
  for (const value of values) {
    if (typeof value !== 'string' || value === '') continue
    if (wordIn(value)) return []
    if (candidates.push(value) === MOST_CANDIDATES) break
  }
  return candidates
}

function isSameText(one, other) {
  return typeof one === 'string' && one.length === other.length && one.toLowerCase() === other.toLowerCase()
}

// Returns the one of these values that a word stands for, or undefined for none.
// `values` is a function that lists them. `isExpected` says that the script counts on a match, as with a table.
function meaningAmong(word, values, isExpected = false) {
  const candidates = candidatesAmong(values())
  if (!candidates.length) return undefined
  if (word.meaning) return [...values()].find(value => isSameText(value, word.meaning))

  let chosen
  if (candidates.every(candidate => writtenTexts.has(candidate))) {
    chosen = writtenMatch(word, candidates, isExpected)
  } else if (isKnownValue(word, isExpected)) {
    const all = [...values()].filter(value => typeof value === 'string')
    chosen = all[(word.place.entry?.index ?? word.place.spot) % all.length]
  }

  return settleMeaning(word, chosen, candidates)
}

// Makes the chosen value a word's meaning and returns it, unless an earlier comparison found that it is not.
// With none, it rules all the candidates out.
function settleMeaning(word, chosen, candidates) {
  word.ruledOut ??= new Set()
  if (chosen && !word.ruledOut.has(chosen.toLowerCase())) {
    word.meaning = chosen
    return chosen
  }
  for (let index = 0; index < candidates.length; index++) word.ruledOut.add(candidates[index].toLowerCase())
  return undefined
}

// Returns which of some texts that the script spells out a word is, or undefined. The last option is none of them.
function writtenMatch(word, candidates, isExpected) {
  function describe() {
    const moods = [...candidates.map(moodOf), 0]
    let usual = moods.indexOf(1)
    if (usual < 0) usual = isExpected ? 0 : candidates.length
    return { kind: 'match', options: [...candidates, null], moods, usual }
  }
  return candidates[choose(word.subject.part(` is ${candidates.join('|')}`), word.place, describe)]
}

// Returns whether a word is one of some texts that the script worked out or was given, such as its own ids.
function isKnownValue(word, isExpected) {
  const describe = () => ({ ...describeYesOrNo('pattern', 0, isExpected || word.subject.isId), pattern: 'match' })
  return choose(word.subject.part(' is known'), word.place, describe) === 0
}

// Returns whether one of two values is a word that stands for the other.
function standsFor(left, right) {
  if (typeof left !== 'string' || typeof right !== 'string') return false
  const word = wordOf(left)
  if (word) return means(word, right)
  const other = wordOf(right)
  return other !== undefined && means(other, left)
}

// Returns whether a word stands for a text. Most texts are spelt out in the script, and take a short cut.
function means(word, text) {
  if (word.meaning) return isSameText(text, word.meaning)
  if (text === '' || !writtenTexts.has(text)) return meaningAmong(word, () => [text]) !== undefined
  const candidates = [text]
  return settleMeaning(word, writtenMatch(word, candidates, false), candidates) !== undefined
}

// Stands in for the operators of equality, and for `in`.
function compare(operator, left, right) {
  switch (operator) {
    case '===':
      return left === right || standsFor(left, right)
    case '==':
      return left == right || standsFor(left, right)
    case '!==':
      return left !== right && !standsFor(left, right)
    case '!=':
      return left != right && !standsFor(left, right)
    default:
      return keyIn(right, left, false) in right
  }
}

// Returns the key with which to look a value up in a plain object: the real one that it stands for, or itself.
function keyIn(table, value, isExpected = true) {
  if (value === 1) noteLongList(table) // a loop by index comes to this one, and few other reads do
  const word = wordOf(value)
  if (!word || table === null || typeof table !== 'object') return value
  if (Array.isArray(table) || tablesOfWords.has(table) || things.has(table)) return value
  const keys = Object.keys(table)
  if (!keys.length && word.place.origin) asGroups(table)
  if (keys.length && !candidatesAmong(keys).length) tablesOfWords.add(table)
  if (value in table) return value
  return meaningAmong(word, () => keys, isExpected) ?? value
}

// Returns the same for an array, a Set or a Map.
function memberOf(collection, value, isExpected = false) {
  const word = wordOf(value)
  if (!word) return value
  if (Array.isArray(collection)) {
    if (collection.includes(value)) return value
    return meaningAmong(word, () => collection, isExpected) ?? value
  }
  if ((collection instanceof Set || collection instanceof Map) && !collection.has(value)) {
    return meaningAmong(word, () => collection.keys(), isExpected) ?? value
  }
  return value
}

// Returns whether a made-up list of texts, such as an answer's tags, holds a real one.
function listHolds(list, value) {
  if (typeof value !== 'string' || !wordOf(list[0]) || wordIn(value)) return false
  return list.some(entry => standsFor(entry, value))
}

watch('includes', (within, value, from) => {
  if (typeof within === 'string') return holds(within, value, within.includes(value, from))
  if (!Array.isArray(within)) return undefined
  return within.includes(memberOf(within, value), from) || listHolds(within, value)
})
watch('indexOf', (within, value, from) => {
  if (typeof within === 'string') return positionIn(within, value, from)
  return Array.isArray(within) ? within.indexOf(memberOf(within, value, true), from) : undefined
})
watch('has', (within, value) => {
  if (within instanceof Set || within instanceof Map) return within.has(memberOf(within, value))
  return undefined
})
watch('get', (within, value) => {
  if (!(within instanceof Map)) return undefined
  const held = within.get(memberOf(within, value, true))
  if (held !== undefined || !wordOf(within.keys().next().value)) return held
  return groupNamed(value, () => within)
})
watch('hasOwn', (owner, table, value) => {
  return owner === Object ? Object.hasOwn(table, keyIn(table, value, false)) : undefined
})
watch('hasOwnProperty', (table, value) => {
  return wordOf(value) ? Object.hasOwn(table, keyIn(table, value, false)) : undefined
})

// Tables whose keys are made up, as after grouping findings by severity, and which a script reads by real keys.

const NEVER_A_GROUP = new Set(['then', 'toJSON', 'length'])
const groupNames = new Set()
const MOST_GROUP_NAMES = 12

// Returns what a table holds under a real name: all that it holds under the words which stand for that name.
function groupNamed(name, entries) {
  if (typeof name !== 'string' || NEVER_A_GROUP.has(name) || wordIn(name)) return undefined
  // Each name is an unknown, and a script may go through thousands of its own.
  if (groupNames.size < MOST_GROUP_NAMES) groupNames.add(name)
  if (!groupNames.has(name)) return undefined
  writtenTexts.add(name)

  const held = []
  for (const [key, value] of entries()) {
    const word = wordOf(key)
    const isGroup = Array.isArray(value) || typeof value === 'number'
    if (isGroup && word?.place.origin && standsFor(key, name)) held.push(value)
  }
  if (!held.length) return undefined
  return Array.isArray(held[0]) ? held.flat() : held.reduce((sum, count) => sum + count)
}

// No probe sees `table.high`. A table with this prototype is asked for the names that it does not have.
const prototypeOfGroups = new Proxy(
  {},
  { get: (plain, name, table) => (name in plain ? plain[name] : groupNamed(name, () => Object.entries(table))) },
)

// Makes a plain object answer for real names, and returns it.
function asGroups(table) {
  const prototype = Object.getPrototypeOf(table)
  if (prototype === null || prototype === Object.prototype) Reflect.setPrototypeOf(table, prototypeOfGroups)
  return table
}

const { groupBy } = Object
patch(Object, 'groupBy', (list, keyOf) => {
  const table = groupBy(list, keyOf)
  return wordOf(Object.keys(table)[0]) ? asGroups(table) : table
})

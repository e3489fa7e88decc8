// An agent's answer, made up from its schema.
//
// A schema is read once for each origin, into a `maker`: a function from a place to a value that fits there.

const POSITION = /^(i|idx|index|indices|indexes)$|(_i|I)(dx|ndex|ndices|ndexes)$/
const DEEPEST_SCHEMA = 8
const USUAL_HIGH_NUMBER = 100
const LONGEST_PADDED_TEXT = 200
const testedNames = new Set(setup.tested_names)
const fieldsRead = new Set(setup.fields_read)
let valuesMade = 0 // for the effort, which a field that the code never names must not change

// Returns an answer: free text, or a value that fits a schema from `checkedSchema`.
function makeAnswer(schema, subject, place) {
  if (!schema) return newWord(subject, place, true)
  const make = schema.makers.get(subject) ?? keep(schema.makers, subject, makerOf(schema.root, subject, schema.root, 0))
  valuesMade++
  return make(place)
}

// Returns the maker for a part of the schema `root`, which lies `depth` levels down.
function makerOf(schema, subject, root, depth) {
  if (depth > DEEPEST_SCHEMA) return () => null
  if (schema === null || typeof schema !== 'object') return place => newWord(subject, place)
  if (schema.type === 'string' && !schema.enum && !schema.const) return textMaker(schema, subject)
  if (schema.$ref || schema.anyOf || schema.oneOf || schema.allOf) {
    return lazyMakerOf(plainSchema(schema, root), subject, root, depth + 1)
  }
  if (schema.const !== undefined) return () => schema.const
  if (schema.enum?.length) return optionMaker([...schema.enum], subject)

  const make = makerOfType(schema, subject, root, depth)
  if (!Array.isArray(schema.type) || !schema.type.includes('null')) return make
  const isThere = flagMaker(subject.part(' is there'))
  return place => (isThere(place) ? make(place) : null)
}

// Returns a maker that reads its schema only when it is first used. One that refers to itself has very many parts.
function lazyMakerOf(schema, subject, root, depth) {
  let make
  return place => {
    valuesMade++
    make ??= makerOf(schema, subject, root, depth)
    return make(place)
  }
}

// Returns a schema with its reference followed, or with its parts merged. Of alternatives, it takes the first.
function plainSchema(schema, root) {
  const { $ref, anyOf, oneOf, allOf, ...own } = schema
  if ($ref) {
    const steps = String($ref).split('/').slice(1)
    return steps.reduce((part, step) => part?.[step], root)
  }
  const others = allOf || [(anyOf ?? oneOf).find(one => one.type !== 'null') ?? {}]
  const merged = Object.assign({}, own, ...others)
  const properties = Object.assign({}, own.properties, ...others.map(part => part.properties))
  if (Object.keys(properties).length) merged.properties = properties
  return merged
}

// Returns the type of value to make up for a schema.
function typeOf(schema) {
  if (Array.isArray(schema.type)) return schema.type.find(type => type !== 'null') ?? 'null'
  if (schema.type) return schema.type
  if (schema.properties) return 'object'
  return schema.items ? 'array' : 'string'
}

function makerOfType(schema, subject, root, depth) {
  switch (typeOf(schema)) {
    case 'object':
      return schema.properties ? objectMaker(schema, subject, root, depth) : tableMaker(schema, subject, root, depth)
    case 'array':
      return listMaker(schema, subject, root, depth)
    case 'boolean':
      return flagMaker(subject)
    case 'integer':
    case 'number':
      return numberMaker(schema, subject)
    case 'null':
      return () => null
    default:
      return textMaker(schema, subject)
  }
}

function objectMaker(schema, subject, root, depth) {
  const fields = []
  for (const name in schema.properties) {
    const part = subject.part(`.${name}`, name)
    fields.push({ name, part, isNamed: fieldsRead.has(name), make: makerOf(schema.properties[name], part, root, depth + 1) })
  }
  const notesReads = !setup.with_prompts

  return place => {
    const object = {}
    for (let index = 0; index < fields.length; index++) {
      const { name, part, isNamed, make } = fields[index]
      const madeBefore = valuesMade
      const value = make(place)
      valuesMade = isNamed ? valuesMade + 1 : madeBefore
      if (notesReads && part.unknown && !part.unknown.is_read) addNotingReads(object, name, value, part.unknown)
      else object[name] = value
    }
    return object
  }
}

// Returns the maker for an object with no fields of its own, whose keys are made up too.
function tableMaker(schema, subject, root, depth) {
  if (!schema.additionalProperties?.type) return () => ({})
  const makeEntries = listMaker({ items: schema.additionalProperties }, subject, root, depth)
  return place => Object.fromEntries(makeEntries(place).map(entry => [newWord(subject, place), entry]))
}

let isCopyingAsJson = false

// Adds a field that marks its unknown when it is read. One that is never read, or only copied into a prompt as
// JSON, is not worth a search.
function addNotingReads(object, name, value, unknown) {
  unknown.is_read = false
  Object.defineProperty(object, name, {
    enumerable: true,
    configurable: true,
    get() {
      if (!isCopyingAsJson) unknown.is_read = true
      return value
    },
    set(other) {
      value = other
    },
  })
}

function listMaker(schema, subject, root, depth) {
  const makeEntry = lazyMakerOf(schema.items, subject.part('[]'), root, depth + 1)
  const describe = place => ({
    ...describeList(place),
    least: asBound(schema.minItems),
    most: asBound(schema.maxItems),
    description: String(schema.description ?? ''),
    moods: [moodOf(subject.name)],
    enum_size: schema.items?.enum?.length || undefined,
  })
  return place => madeUpList(subject, place, lengthOf(subject, place, describe), makeEntry)
}

function optionMaker(options, subject) {
  if (options.length === 1) return () => options[0]

  function moodOfOption(option) {
    if (typeof option !== 'boolean') return moodOf(option)
    return option ? moodOf(subject.name) : -moodOf(subject.name)
  }
  function describe(place) {
    const moods = options.map(moodOfOption)
    const best = moods.indexOf(max(...moods))
    const takeTurns = place.entry && moods[best] < 1
    return { kind: 'choice', options, moods, usual: takeTurns ? undefined : best }
  }
  return place => options[choose(subject, place, describe) % options.length]
}

function flagMaker(subject) {
  const mood = moodOf(subject.name)
  const describe = () => describeYesOrNo('choice', mood, mood >= 0)
  return place => choose(subject, place, describe) === 0
}

// A number is either a count, which is drawn as a length is, or a score, which is high or low so that it falls on
// either side of any threshold. The search finds out which. Until then it is small.
function numberMaker(schema, subject) {
  const { key, name, odds, fixed } = subject
  if (POSITION.test(name) || key.endsWith('[]')) return place => indexAt(place) + (schema.minimum ?? 0)
  if (subject.isId) return place => indexAt(place) + 1

  const describe = place => describeNumber(schema, name, place)
  const isCount = odds ? odds.mean !== undefined : fixed?.count !== undefined
  return place => {
    const { options, usual } = meet(subject, place, describe)
    if (isCount) return drawnLength(subject, place, fixed?.count)
    if (odds || fixed !== undefined || usual !== undefined) return options[drawnOption(subject, place)]
    const [high, low] = options
    const small = place.entry ? indexAt(place) + 1 : setup.usual_length
    return max(low, min(small, high))
  }
}

// Returns the index of the entry that a place is in, or 0 outside any list.
function indexAt(place) {
  return place.entry?.index ?? 0
}

function describeNumber(schema, name, place) {
  const low = Number(schema.minimum) || 0
  const threshold = Object.hasOwn(setup.thresholds, name) ? setup.thresholds[name] : 0
  const high = schema.maximum ?? max(USUAL_HIGH_NUMBER, floor(threshold) + 1, 2 * low)
  const mood = moodOf(name)
  const facts = {
    kind: 'number',
    options: [high, low],
    moods: [mood, -mood],
    least: asBound(schema.minimum),
    most: asBound(schema.maximum),
    description: String(schema.description ?? ''),
    is_nested: !!place.entry,
  }
  if (mood) facts.usual = mood > 0 ? 0 : 1
  return facts
}

function textMaker(schema, subject) {
  const { format, minLength } = schema

  function make(place) {
    const text = (subject.isId && shownId(place)) || newWord(subject, place)
    if (format === 'uri') return `https://${text}.example/`
    if (minLength > WORD_LENGTH) return text.padEnd(min(minLength, LONGEST_PADDED_TEXT), ' x')
    return text
  }
  // A text such as `error`, which the script tests for being there, is often empty.
  const mayBeEmpty = testedNames.has(subject.name) && moodOf(subject.name) < 0
  if (!mayBeEmpty) return make
  const isThere = flagMaker(subject)
  return place => (isThere(place) ? make(place) : '')
}

// Returns the id for an entry of an answer, if the prompt has one: an agent answers with the ids that it is shown.
function shownId(place) {
  const source = place.source
  source.shownIds ??= [...new Set(wordsShown(source).filter(word => word.subject.isId))]
  return source.shownIds[indexAt(place)]?.text
}

// Values that have no schema: args that were not given, and what a script parses out of made-up text.
// Each part takes the shape that `setup.fixed` gives it, and is text until then.

const TEXT_METHODS = new Set(['trim', 'replace', 'replaceAll', 'slice', 'substring', 'toLowerCase', 'toUpperCase'])
const things = new WeakMap() // each with its word
const thingsByText = new Map()

function makeShaped(subject, place) {
  const shape = subject.fixed ?? 'text'
  meet(subject, place, () => ({ kind: 'shape' }))
  if (typeof shape === 'object') return shape.value
  if (shape === 'absent') return undefined
  if (shape === 'text') return newWord(subject, place, !place.entry)
  if (shape === 'thing') return makeThing(subject, place)
  if (shape === 'number' && place.origin) return makeNumberFrom(subject, place)

  const list = subject.part(' length')
  const length = lengthOf(list, place, () => ({ ...describeList(place), is_count: shape === 'number' }))
  if (shape === 'number') return length
  const makeEntry = shape === 'texts' ? newWord : makeThing
  return madeUpList(list, place, length, inner => makeEntry(subject.part('[]'), inner))
}

// Returns the number that a script takes a part of an answer for.
function makeNumberFrom(subject, place) {
  subject.makeNumber ??= numberMaker({}, subject.part(' number'))
  return subject.makeNumber(place)
}

// Returns an object that has whatever the script asks of it. As an entry of a list, it can also pass for text.
function makeThing(subject, place) {
  const text = newWord(subject, place)
  const asText = () => text
  const fields = Object.create({ [Symbol.toPrimitive]: asText, toString: asText, toJSON: asText })

  function fill(field) {
    if (typeof field === 'symbol' || field in fields || field === 'then' || field === 'length') return
    const value = makeShaped(subject.part(`.${field}`, field), place)
    if (value !== undefined) fields[field] = value
  }
  const thing = new Proxy(fields, {
    get(_, field) {
      if (place.entry && TEXT_METHODS.has(field)) return text[field].bind(text)
      fill(field)
      return fields[field]
    },
    has(_, field) {
      fill(field)
      return field in fields
    },
    getOwnPropertyDescriptor(_, field) {
      fill(field)
      return Reflect.getOwnPropertyDescriptor(fields, field)
    },
    ownKeys() {
      const knowsNames = subject.key === 'args' && setup.arg_names.length > 0
      for (const field of knowsNames ? setup.arg_names : ['id', 'name']) fill(field)
      return Reflect.ownKeys(fields)
    },
  })
  things.set(thing, words.get(text))
  thingsByText.set(text, thing)
  return thing
}

// Returns the text that an entry of a list passes for, or any other value as it is.
function asTextIfThing(value) {
  const word = things.get(value)
  return word?.place.entry ? word.text : value
}

function inferredArgs() {
  const source = newSource(hashOf('args', 0), '')
  return makeShaped(new Subject('args', 'args'), { origin: '', source, spot: 0, round: 0 })
}

// Returns the number that a value stands for, if it is made-up text in an answer.
function numberIn(value) {
  const word = loneWord(value)
  if (!word?.place.origin) return undefined
  word.number ??= makeNumberFrom(word.subject, word.place)
  return word.number
}

// Made-up text in an answer parses as whatever the script takes it for.
patch(JSON, 'parse', (json, reviver) => {
  const text = String(json)
  if (thingsByText.has(text)) return thingsByText.get(text)
  const word = loneWord(text)
  if (!word?.place.origin) return parse(text, reviver)
  word.parsed ??= makeShaped(word.subject.part(' json', 'json'), word.place)
  return word.parsed
})

const parsing = { apply: (real, _, given) => numberIn(given[0]) ?? real(...given) }
for (const name of ['parseInt', 'parseFloat']) {
  const watched = new Proxy(globalThis[name], parsing)
  patch(globalThis, name, watched)
  patch(Number, name, watched)
}
patch(globalThis, 'Number', new Proxy(Number, parsing))

// Made-up text that is no lone answer, such as an arg or `0x` and a hash, would throw here and is taken for 1.
const bigIntOf = (real, _, [value]) => real(wordIn(value) ? floor(numberIn(value) ?? 1) : value)
patch(globalThis, 'BigInt', new Proxy(BigInt, { apply: bigIntOf }))

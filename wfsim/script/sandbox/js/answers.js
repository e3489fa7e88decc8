// An agent's answer, made up from its schema.
//
// A schema is read once for each origin, into a `maker`: a function from a place to a value that fits there.

const POSITION = /^(i|idx|index|indices|indexes)$|(_i|I)(dx|ndex|ndices|ndexes)$/
const USUAL_HIGH_NUMBER = 100
const LONGEST_PADDED_TEXT = 200
const testedNames = new Set(setup.tested_names)
const fieldsRead = new Set(setup.fields_read)
let valuesMade = 0 // for the effort, which a field that the code never names must not change

// Returns an answer: free text, or a value that fits a schema from `checkedSchema`.
function makeAnswer(schema, subject, place) {
  if (!schema) return newWord(subject, place, true)
  if (!schema.makers.has(subject)) schema.makers.set(subject, makerOf(schema.root, subject, schema.root, 0))
  valuesMade++
  return schema.makers.get(subject)(place)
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
  function describe() {
    const mood = moodOf(subject.name)
    return { kind: 'choice', options: [true, false], moods: [mood, -mood], usual: mood < 0 ? 1 : 0 }
  }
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
    const high = options[0]
    const low = options[1]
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
    let text
    if (subject.isId) text = shownId(place)
    text ??= newWord(subject, place)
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

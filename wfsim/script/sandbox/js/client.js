// What Claude Code gives a script and what it refuses, in which QuickJS is made to follow it.

for (const name of ['queueMicrotask', 'performance', 'btoa', 'atob', 'DOMException']) delete globalThis[name]
Error.stackTraceLimit = 16

function banned(what) {
  return () => {
    const why = 'since a relaunch must repeat every call. Pass the value in args.'
    throw refusal(`${what} is not available in a workflow script, ${why}`, Error)
  }
}
const noClock = banned('The current time')
function constructDate(real, given, target) {
  if (!given.length) noClock()
  const isMadeUp = wordIn(given[0]) !== undefined // it would be an invalid date, which throws when it is written
  return Reflect.construct(real, isMadeUp ? [0] : given, target)
}
Math.random = banned('Math.random()')
Date.now = noClock
globalThis.Date = new Proxy(Date, { apply: noClock, construct: constructDate })
patch(Date.prototype, 'constructor', Date)

function noCode() {
  throw refusal('A workflow script cannot run code from a string.', EvalError)
}
globalThis.eval = noCode
globalThis.Function = new Proxy(Function, { apply: noCode, construct: noCode })
patch(Function.prototype, 'constructor', Function)

// QuickJS has no Temporal. Scripts use it for wording, which does not change what they start.
function moment(text) {
  return () => ({ epochMilliseconds: 0, toString: () => text, toJSON: () => text })
}
const instant = moment('1970-01-01T00:00:00Z')
globalThis.Temporal = {
  Now: { instant, zonedDateTimeISO: instant, plainDateTimeISO: instant, plainDateISO: moment('1970-01-01') },
}

// Nor has it Intl. These are rough, but the pieces of a segmented text may each start an agent.
function Wording() {
  return {
    format: String,
    of: String,
    formatToParts: value => [{ type: 'literal', value: String(value) }],
    compare: (one, other) => String(one).localeCompare(other),
    select: count => (count === 1 ? 'one' : 'other'),
    resolvedOptions: () => ({ locale: 'en-US', timeZone: 'UTC' }),
  }
}
function Segmenter(_, options) {
  const patterns = { word: /[\p{L}\p{N}_]+|\s+|./gsu, sentence: /[^.!?]+[.!?]*\s*/g }
  const pattern = patterns[options?.granularity] ?? /./gsu
  const asSegment = match => ({ segment: match[0], index: match.index, isWordLike: /[\p{L}\p{N}]/u.test(match[0]) })
  return { segment: text => [...String(text).matchAll(pattern)].map(asSegment) }
}
globalThis.Intl = {
  Collator: Wording,
  DateTimeFormat: Wording,
  DisplayNames: Wording,
  ListFormat: Wording,
  NumberFormat: Wording,
  PluralRules: Wording,
  RelativeTimeFormat: Wording,
  Segmenter,
}

// The client knows the keywords of draft 7 and a few more. It refuses any other, at any depth, `prefixItems` included.
const KEYWORDS = new Set(
  `$schema $id $ref $defs $comment $vocabulary definitions title description default examples deprecated readOnly
  writeOnly nullable type enum const format pattern minLength maxLength contentMediaType contentEncoding
  contentSchema minimum maximum exclusiveMinimum exclusiveMaximum multipleOf items additionalItems contains minItems
  maxItems uniqueItems properties patternProperties additionalProperties propertyNames required minProperties
  maxProperties dependencies allOf anyOf oneOf not if then else`.replaceAll('\n ', '').split(' '),
)
const KEYWORDS_WITH_SCHEMAS = new Set(['properties', 'items', 'additionalProperties', 'anyOf', 'oneOf', 'allOf'])
const TYPES = ['object', 'array', 'string', 'number', 'integer', 'boolean', 'null']

// Yields each reason why the client would not send a schema.
function* faultsOfSchema(schema) {
  yield* faultsWithin(schema, 0)
  if (schema.type !== 'object') {
    yield "its root must have type 'object'. Wrap a list in one: {type: 'object', properties: {items: ...}}"
  }
  if (String(schema.$schema).includes('draft/2020-12')) yield 'the client knows only draft 7. Remove `$schema`'
  if (schema.additionalProperties === false && Array.isArray(schema.required)) {
    const missing = schema.required.find(name => !schema.properties?.[name])
    if (missing) yield `no answer can satisfy it, since it requires \`${missing}\` and does not allow it`
  }
}

// An empty `enum` is refused too, but here it may be empty only because the answer behind it was made up.
function* faultsWithin(schema, depth) {
  if (typeof schema === 'string') yield `'${schema}' is no schema. Write {type: '${schema}'}`
  if (typeof schema !== 'object' || depth > DEEPEST_SCHEMA) return
  for (const keyword in schema) {
    const value = schema[keyword]
    if (!KEYWORDS.has(keyword)) {
      yield `\`${keyword}\` is no keyword of JSON Schema draft 7. Fields go in {type: 'object', properties: {...}}`
    }
    if (keyword === 'required' && typeof value === 'boolean') yield "`required` must list an object's fields"
    if (keyword === 'nullable' && value && !schema.type) yield '`nullable` needs a `type` beside it'
    if (keyword === 'type') {
      const wrong = [value].flat().find(type => type !== undefined && !TYPES.includes(type))
      if (wrong !== undefined) yield `\`${wrong}\` is no type. Use one of ${TYPES.join(', ')}`
    }
    if (KEYWORDS_WITH_SCHEMAS.has(keyword)) {
      const parts = keyword === 'properties' || Array.isArray(value) ? value : [value]
      for (const name in parts) yield* faultsWithin(parts[name], depth + 1)
    }
  }
}

function checkOptions(agentType, isolation) {
  if (isolation === 'remote') throw refusal("agent() cannot use isolation: 'remote'.", Error)
  if (!setup.is_place_sure) return // the script may be meant for another folder, and must not look free
  if (isolation === 'worktree' && setup.is_git_repository === false) {
    throw refusal("agent() cannot use isolation: 'worktree' outside a git repository.", Error)
  }
  const isCheckable = setup.agent_types && agentType && !wordIn(String(agentType))
  if (isCheckable && !setup.agent_types.includes(String(agentType))) {
    // Scripts that have a fallback look for the client's words `not found`.
    throw refusal(`agent() cannot start here: agent type '${agentType}' not found.`, Error)
  }
}

// Returns the innermost line of the script in an error's stack trace, with its column, as one number.
function positionOf(error) {
  for (const [, line, column] of String(error?.stack).matchAll(/:(\d+):(\d+)\)?$/gm)) {
    if (line >= setup.first_line) return line * setup.columns + Number(column)
  }
  return undefined
}

const refusals = new Map()

// Returns an error for something that the client would refuse, and notes where it was.
function refusal(message, Kind = TypeError) {
  const error = new Kind(message)
  refusals.set(message, positionOf(error))
  return error
}

// Returns what Python is told of a throw.
function describeThrow(error) {
  if (error instanceof TypeError && piecesOfAName.unknown) piecesOfAName.unknown.is_read = true
  const isError = error instanceof Error
  const message = isError ? error.message : stringify(error)
  return {
    error: isError ? String(error.name) : 'Error',
    message: String(message).replace("property '$", "property '").slice(0, 400), // see `watch`
    at: refusals.get(message) ?? positionOf(error),
  }
}

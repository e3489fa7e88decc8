// agent(): what a call is like, and when it is answered.

const LONGEST_LABEL = 200 // as in execution.py
const LONGEST_PROMPT_IN_A_SEARCH = 24_000
const OPENING_CHARS = 200

const calls = []
const prompts = []
const forms = []
const origins = new Map()
const schemasByObject = new WeakMap()
const schemasByJson = new Map()
const nulls = new Set(setup.nulls)
let promptChars = 0
let currentPhase = null
let answered = 0
let lastAnswerOrigin = ''
let isFull = false

function agent(prompt, options) {
  if (calls.length >= setup.room) {
    isFull = true
    return NativePromise.reject(namedError('WorkflowAgentCapError', 'too many agents'))
  }
  try {
    const given = options ?? {}
    const schema = given.schema ? checkedSchema(given.schema) : null
    return startCall(String(prompt), given, schema, formOf(given, schema))
  } catch (error) {
    return NativePromise.reject(error)
  }
}

// Returns a schema with what is worked out from it only once. Throws what the client would.
// A script may pass one object to every call, or build an equal one for each.
function checkedSchema(root) {
  let schema = schemasByObject.get(root)
  if (schema) return schema
  const json = stringify(root)
  schema = schemasByJson.get(json)
  if (!schema) {
    const [fault] = faultsOfSchema(root)
    if (fault) throw refusal(`agent() cannot use this schema: ${fault}.`)
    const fields = Object.keys(root.properties ?? {}).sort()
    schema = keep(schemasByJson, json, { id: schemasByJson.size, root, json, fields: fields.join(), makers: new Map() })
  }
  return keep(schemasByObject, root, schema)
}

// Returns what the calls from this place with these options have in common. Throws what the client would.
function formOf(options, schema) {
  const { model, effort, agentType, isolation } = options
  const phase = options.phase ?? currentPhase
  const path = (entered.path ??= pathOf(entered))
  const fields = schema?.fields ?? '-'
  const key = `${fields}|${phase}|${model}|${effort}|${agentType}|${isolation}`
  if (path.forms.has(key)) return path.forms.get(key)

  checkOptions(agentType, isolation)
  const form = {
    id: forms.length,
    origin: originOf(`${path.key}|${fields}`),
    path,
    fields,
    schema,
    options: [phase, model, effort, agentType, isolation].map(option => (option ? String(option) : null)),
    likeness: `${path.site} ${phase} ${schema?.id}`,
    callCount: 0,
    listsCarried: new Set(),
  }
  forms.push(form)
  return keep(path.forms, key, form)
}

// Returns what the forms with one path and one set of fields share, whatever their options.
function originOf(key) {
  if (origins.has(key)) return origins.get(key)
  return keep(origins, key, {
    key,
    hash: hashOf(key, 0),
    answer: new Subject(key, 'answer'),
    failure: setup.fixed[`fails ${key}`],
    isSteady: setup.fixed[`steady ${key}`],
    visits: new Map(), // by lane: how many calls it has made from here, and how many have been answered
  })
}

// Records a call, queues its answer, and returns the future of that answer.
function startCall(prompt, { label, expect }, schema, form) {
  const origin = form.origin
  const visit = origin.visits.get(lane.path) ?? keep(origin.visits, lane.path, { made: 0, answered: 0 })
  const round = form.path.hasRounds ? visit.answered : 0
  const turn = `${lane.path}#${visit.made}`
  const source = newSource(hashOf(turn, origin.hash), prompt, origin.isSteady)
  const roundsOfDecay = (form.path.mayDryUp ? round : 0) + recursionDepth(form)
  const place = { origin: origin.key, source, spot: lane.spot + 101 * visit.made, round: roundsOfDecay }
  visit.made++

  const call = {
    form,
    label: label ? String(label).slice(0, LONGEST_LABEL) : null,
    position: origin.key + turn,
    lane,
    round,
    source,
    point: [],
    isCaught: form.path.isCaught,
    isPassedOn: false,
    past: -1,
    expect: expect == null ? null : expectationAsJson(expect),
  }
  const future = new Future(call.point, call)
  notePrompt(call, prompt)
  addCall(call)

  const real = setup.past ? recall(call, prompt) : undefined
  if (real === NEVER_ENDS) return future

  function deliver() {
    visit.answered++
    call.lane.openCalls--
    answered++
    lastAnswerOrigin = origin.key
    const failure = nulls.size && nulls.has(call.position) ? 'null' : origin.failure
    if (failure) call.answer = null
    else if (real) call.answer = real.result
    else call.answer = makeAnswer(schema, origin.answer, place)
    future.settle(failure === 'throws' ? NativePromise.reject(new Error('the agent failed')) : call.answer)
  }
  deliver.order = real?.order ?? 1 // real results have times up to 0, and come first
  results.insert(deliver)
  return future
}

// Returns the `expect` option as JSON. The client ignores it, so nothing that it holds may throw.
function expectationAsJson(expect) {
  try {
    return stringify(expect, (_, value) => (typeof value === 'number' && !isFinite(value) ? String(value) : value))
  } catch {
    return 'false'
  }
}

// Returns how many enclosing lanes made this same call. A recursion, like a loop, finds less the further it goes.
function recursionDepth(form) {
  if (!form.schema) return 0
  let depth = 0
  for (let outer = lane.parent; outer; outer = outer.parent) {
    if (outer.likenesses?.has(form.likeness)) depth++
  }
  lane.likenesses ??= new Set()
  lane.likenesses.add(form.likeness)
  return depth
}

function notePrompt(call, prompt) {
  prompts.push(setup.with_prompts ? prompt : shortened(prompt))
  promptChars += prompt.length
  noteListsCarried(call, prompt)
  if (prompt.length > LONGEST_PROMPT_IN_A_SEARCH) wordsShown(call.source) // which lets go of the prompt
  call.form.opening ??= prompt.slice(0, OPENING_CHARS)
  call.form.callCount++
}

// Returns a prompt without its middle, if it is very long. Its two ends tell what it asks for.
function shortened(prompt) {
  if (prompt.length <= LONGEST_PROMPT_IN_A_SEARCH) return prompt
  const half = LONGEST_PROMPT_IN_A_SEARCH / 2
  return `${prompt.slice(0, half)}\n${prompt.slice(-half)}`
}

function addCall(call) {
  point.push(calls.length)
  lane.lastCall = calls.length
  calls.push(call)
  lane.openCalls++
  // Calls that run side by side in one lane can each throw, and its fan-out must hear of only one end.
  if (lane.openCalls > 1 && lane.id && !lane.endsOnce && !lane.isOver) {
    const once = addGate(Gate.JOIN, 1)
    once.point.push(lane.end)
    lane.end = once.node
    lane.endsOnce = true
  }
}

// The calls of a real run, whose results answer the calls that repeat them.

const NEVER_ENDS = { hangs: true }
const pastCallsByClue = new Map()

function squeezed(text) {
  return text.replace(/\s+/g, ' ').trim()
}

for (const [index, past] of (setup.past ?? []).entries()) {
  past.index ??= index
  const clues = []
  if (past.prompt !== null) clues.push(`${past.label} ${squeezed(past.prompt)}`, squeezed(past.prompt))
  if (past.is_spare) clues.push(`labelled ${past.label}`)
  for (const clue of clues) {
    const alike = pastCallsByClue.get(clue) ?? keep(pastCallsByClue, clue, [])
    alike.push(past)
  }
}

// Returns the real call that this one repeats: by its prompt, or else a spare one by its label and then its order.
function pastCallFor(call, prompt) {
  const text = squeezed(prompt)
  const clues = [`${call.label} ${text}`, text, `labelled ${call.label}`]
  if (setup.only_past) clues.push('labelled null')

  function fits(past) {
    if (past.isTaken) return false
    return past.label !== null || setup.only_past || past.fields === call.form.fields
  }
  for (const clue of clues) {
    const past = pastCallsByClue.get(clue)?.find(fits)
    if (past) return past
  }
  return undefined
}

// Returns the real call whose result answers this one, or NEVER_ENDS, or undefined to have an answer made up.
function recall(call, prompt) {
  const past = pastCallFor(call, prompt)
  if (past) {
    past.isTaken = true
    call.past = past.index
  }
  if (setup.only_past) return past?.has_ended ? past : NEVER_ENDS
  if (past?.has_ended && past.fields === call.form.fields) return past
  return undefined
}

// The script's globals, and the commands that Python drives an execution with.

const childBodies = new Map()
const missingChildren = new Set()
let promptsTaken = 0

// What syntax/instrument.py makes a script call.
const probes = {
  site: atSite,
  method: methodAtSite,
  test,
  testPresence,
  testEach,
  testAny,
  testTry,
  switchOn,
  testCase,
  compare,
  keyIn,
  noteList,
  asNumber: value => numberIn(value) ?? value,
  edited,
}

async function workflow(reference, args) {
  const isPath = typeof reference?.scriptPath === 'string'
  if (!isPath && typeof reference !== 'string') {
    throw refusal("workflow() takes a saved workflow's name as text, or {scriptPath}.")
  }
  const key = isPath ? `path ${reference.scriptPath}` : `name ${reference}`
  // A stand-in would repeat none of a real run's calls.
  if (!childBodies.has(key) || (setup.past && setup.stand_ins.includes(key))) {
    missingChildren.add(key)
    // The client has this one, so the script goes on. Its agents and its result are not known.
    if (setup.built_in_workflows.includes(reference)) return {}
    throw namedError('WorkflowMissingError', 'there is no such workflow')
  }
  return childBodies.get(key)(args, nestedWorkflow, probes)()
}

async function nestedWorkflow() {
  throw refusal('workflow() cannot be called from a child workflow.', Error)
}

function finish(kind, how) {
  point.push(addGate(kind).node)
  ending ??= how
}

function crash(error) {
  finish(Gate.CRASH, describeThrow(error))
}

function returned(result) {
  if (Array.isArray(result) && result.length > setup.max_items) {
    crash(new Error(`it returns an array of more than ${setup.max_items} entries`))
    return
  }
  let shape = typeof result
  let said = result
  if (result && typeof result === 'object' && !Array.isArray(result)) {
    shape = Object.keys(result).join()
    said = Object.getOwnPropertyDescriptor(result, 'error')?.value
  }
  finish(Gate.RETURN, { shape, message: typeof said === 'string' ? said.slice(0, 400) : '' })
}

function start(body) {
  const ignore = () => {}
  Object.assign(globalThis, {
    agent,
    parallel,
    pipeline,
    workflow,
    setTimeout,
    clearTimeout,
    phase(title) {
      currentPhase = String(title)
    },
    log: ignore,
    console: { log: ignore, info: ignore, debug: ignore, error: ignore, warn: ignore },
    budget: { total: null, spent: () => answered * setup.spent_per_agent, remaining: () => Infinity },
  })
  patch(NativePromise, 'all', promises => gather(promises, false))
  patch(NativePromise, 'allSettled', promises => gather(promises, true))

  const args = 'args' in setup ? setup.args : inferredArgs()
  globalThis.args = args
  body(args, workflow, probes)().then(returned, crash)
}

// Returns the next prompt as text that Python can take. It would stop at a NUL, and fail on half a surrogate pair.
function takePrompt() {
  const prompt = prompts[promptsTaken]
  prompts[promptsTaken] = null
  promptsTaken++
  return prompt.replaceAll('\0', ' ').toWellFormed()
}

// Lets the next event happen. Returns a prompt that Python has not had, or else whether there was an event.
// Prompts that have piled up go first, each in a step of its own.
function step() {
  if (prompts.length - promptsTaken > 1) return takePrompt()
  const hasHappened = nextEvent()
  return promptsTaken < prompts.length ? takePrompt() : hasHappened
}

// Lets the next event happen, and returns whether there was one.
function nextEvent() {
  if (ending) return false
  const event = wakings.take() ?? turns.take() ?? results.take() ?? takeTimer()
  if (!event) return false
  try {
    event()
  } catch (error) {
    crash(error)
  }
  return true
}

// Returns the fields of an `Execution`, as JSON. Rows are in the order of its named tuples.
function report() {
  delete Object.prototype.toJSON // which a script may have added
  delete Array.prototype.toJSON
  const subjectsRead = setup.with_prompts ? [] : subjectsMet.filter(subject => subject.isRead())
  return stringify({
    entry,
    calls: calls.map(call => [
      call.form.id,
      call.label,
      call.position,
      call.lane.id,
      call.round,
      call.point,
      call.source.code,
      call.isCaught,
      call.isPassedOn,
      call.past,
      call.expect,
    ]),
    gates: gates.map(gate => [gate.kind, gate.count, gate.point, gate.branches]),
    lanes: lanes.map(branch => [branch.end, branch.parent?.id, branch.fanOut, branch.isItem, branch.weight]),
    moves,
    forms: forms.map(form => [
      form.origin.key,
      form.path.site,
      ...form.options,
      form.schema?.json,
      form.opening,
    ]),
    unknowns: Object.fromEntries(subjectsRead.map(subject => [subject.key, subject.unknown])),
    prompt_chars: promptChars,
    carried,
    caps: [...capsSeen].slice(0, 50),
    lengths: Object.fromEntries(longestByHandle),
    sites: [...sitesReached],
    sides: sidesSeen,
    steps: conditionsTested + 16 * valuesMade,
    refusals: [...refusals],
    throws: [...branchThrows.values()],
    missing_children: [...missingChildren],
    unanswered: calls.length - answered,
    is_full: isFull || isCut,
    ending,
  })
}

const commands = {
  define: (key, body) => void childBodies.set(key, body),
  start,
  step,
  count: () => calls.length,
  report,
}
return (name, one, other) => commands[name](one, other)

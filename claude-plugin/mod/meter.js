// Whose dollars are whose.
//
// The client prices every request, but tells a mod only the session's total. So the total is read whenever a request
// ends, and every rise of it is charged to someone. The payers therefore always add up to the total, and no price list
// is needed.
//
// While a reading is on its way, more requests can end, and it may or may not include them. They form a group with one
// rise. Its responses pay for their tokens, at the rates that their models have shown before. What they leave is the
// surplus, which goes to the first of these that there is:
//
//   1. a side request that ended in the group, such as a compaction or a web search, whose tokens a mod is not told;
//   2. a claim, which stands for a request of the main conversation, whose very end a mod is not told;
//   3. the responses of runs in the group;
//   4. the runs that are live, so that a cost with no known owner is never left out of a cap.
//
// A payer is any object with `usd`. If it has an `owner`, as an agent has its run's tally, the owner pays as well.

const RATES_KEPT = 15
const GROUPS_KEPT = 8
const LONGEST_LAG_MS = 1000 // from a request's dollars to the news of its end
const MOST_RESPONSES_JOINED = 256
const CANDIDATES_KEPT = 3

/** Return a meter that starts from a reading of `$.session.usage()`, and from what earlier conversations cost. */
export function newMeter(usage, earlierUsd = 0) {
  const shownUsd = usage.cost?.usd ?? 0
  return {
    startedAt: usage.startedAt,
    shownUsd, // the client's total, which `/clear` and `/resume` swap for another conversation's
    isClearing: false, // the next swap is to a new conversation
    totalUsd: earlierUsd + shownUsd, // the session's, which goes on
    main: { usd: earlierUsd + shownUsd }, // pays for all that is no run's
    group: newGroup(),
    recent: [], // the latest whole groups that had a rise, newest first
    readingsDue: 0,
    claims: new Set(),
    rates: new Map(), // by model: the dollars per token of its latest groups
  }
}

function newGroup() {
  return { usd: 0, responses: [], sides: [], runs: [], claim: undefined, paid: new Map() }
}

/**
 * Note that the total is about to be read, and the request that has just ended, if any, as { payer, tokens }.
 * Without `tokens` it is a side request.
 */
export function beginReading(meter, ended) {
  meter.readingsDue += 1
  if (!ended) return
  const { payer, tokens } = ended
  if (!tokens) {
    meter.group.sides.push(payer)
    return
  }
  const size = sizeOf(tokens)
  const rates = meter.rates.get(tokens.model)
  const expectedUsd = rates && size * median(rates)
  if (size > 0) meter.group.responses.push({ payer, model: tokens.model, size, expectedUsd })
}

/** Charge the rise that a reading shows. Call it once for each `beginReading`. `runs` are the live runs' payers. */
export function finishReading(meter, usage, runs) {
  meter.readingsDue -= 1
  let { group } = meter
  const riseUsd = riseOf(meter, usage)
  meter.totalUsd += riseUsd
  group.usd += riseUsd
  if (riseUsd > 0) group.runs = runs
  if (meter.readingsDue === 0) group = finishGroup(meter)
  if (group.usd === 0) return
  share(meter, group)
  for (const claim of meter.claims) offer(meter, claim, group)
}

/** Start to look for the cost of one request that is no run's. It is the largest surplus until the claim is closed. */
export function openClaim(meter) {
  const claim = { candidates: [], group: undefined }
  meter.claims.add(claim)
  return claim
}

/** Let a claim keep what it has, and take no more. */
export function closeClaim(meter, claim) {
  meter.claims.delete(claim)
  meter.recent = meter.recent.filter(group => group !== claim?.group)
}

function riseOf(meter, usage) {
  if (!usage) return 0 // the reading failed, and the next one will have its dollars
  const shownUsd = usage.cost?.usd ?? 0
  let riseUsd = shownUsd - meter.shownUsd
  if (usage.startedAt !== meter.startedAt || riseUsd < 0) {
    // A new conversation's total starts from nothing. Of a resumed one's, only tokens can tell what is new.
    const unseenUsd = Math.max(0, expectedUsdOf(meter.group.responses) - meter.group.usd)
    riseUsd = meter.isClearing ? shownUsd : unseenUsd
    meter.isClearing = false
  }
  meter.startedAt = usage.startedAt
  meter.shownUsd = shownUsd
  return riseUsd
}

/** Close the group, whose readings are all back. Return the group that holds its requests from now on. */
function finishGroup(meter) {
  const { group } = meter
  meter.group = newGroup()
  const earlier = isShort(group) && groupWithItsDollars(meter, group)
  if (earlier) {
    earlier.usd += group.usd
    earlier.responses.push(...group.responses)
    earlier.sides.push(...group.sides)
    pay(group, new Map())
    return earlier
  }
  if (group.usd > 0) {
    group.atMs = Date.now()
    learnRate(meter, group)
    meter.recent = [group, ...meter.recent].slice(0, GROUPS_KEPT)
  }
  return group
}

/** Tell whether a group lacks its requests' dollars. A request can be in the total just before its end is told. */
function isShort({ usd, responses, sides }) {
  if (usd === 0) return responses.length + sides.length > 0
  return usd < expectedUsdOf(responses) / 2
}

/** Return the earlier group that has too many dollars. A group with none at all can only belong to the latest. */
function groupWithItsDollars(meter, short) {
  const fresh = meter.recent.filter(group => Date.now() - group.atMs < LONGEST_LAG_MS)
  const open = fresh.filter(group => group.responses.length < MOST_RESPONSES_JOINED)
  const richest = largestSurplus(open.filter(group => group.sides.length === 0))
  return short.usd === 0 ? (richest ?? open[0]) : richest
}

/** Show a claim a group, and move the claim there if that is now its best. */
function offer(meter, claim, offered) {
  const free = [...new Set([offered, ...claim.candidates])].filter(group => group.sides.length === 0)
  claim.candidates = free.sort((a, b) => surplusOf(b) - surplusOf(a)).slice(0, CANDIDATES_KEPT)
  const best = largestSurplus(claim.candidates.filter(group => !group.claim || group.claim === claim))
  const last = claim.group
  if (best === last) return
  claim.group = best
  if (last) last.claim = undefined
  if (best) best.claim = claim
  for (const group of [last, best]) {
    if (group) share(meter, group)
  }
}

function largestSurplus(groups) {
  return groups.filter(group => surplusOf(group) > 0).sort((a, b) => surplusOf(b) - surplusOf(a))[0]
}

/** Return the dollars that a group's responses do not explain. One with no known rate could explain any. */
function surplusOf({ usd, responses }) {
  if (responses.some(response => response.expectedUsd === undefined)) return 0
  const surplusUsd = usd - expectedUsdOf(responses)
  return surplusUsd > 1e-9 ? surplusUsd : 0
}

/** Share a group's dollars among its payers. */
function share(meter, group) {
  const takers = takersOfSurplus(meter, group)
  let surplusUsd = takers.length > 0 ? surplusOf(group) : 0
  if (group.responses.length === 0) surplusUsd = group.usd

  const owed = new Map()
  const owe = (payer, usd) => owed.set(payer, (owed.get(payer) ?? 0) + usd)
  for (const payer of takers) owe(payer, surplusUsd / takers.length)
  const weights = weightsOf(group)
  const usdPerWeight = (group.usd - surplusUsd) / sum(weights)
  group.responses.forEach((response, index) => owe(response.payer, weights[index] * usdPerWeight))
  pay(group, owed)
}

/** Return who pays a group's surplus, or nobody if its responses do. */
function takersOfSurplus(meter, group) {
  if (group.sides.length > 0) return group.sides
  if (group.claim) return [meter.main]
  if (group.responses.some(response => response.payer !== meter.main)) return []
  return group.runs.length > 0 ? group.runs : [meter.main]
}

/** Return what each response should cost. Those with no known rate share what the others leave. */
function weightsOf({ usd, responses }) {
  const unknown = responses.filter(response => response.expectedUsd === undefined)
  const leftUsd = Math.max(0, usd - expectedUsdOf(responses))
  const leftRate = leftUsd / sum(unknown.map(response => response.size))
  return responses.map(response => response.expectedUsd ?? response.size * leftRate)
}

/** Charge what is owed for a group, in place of what was charged for it before. */
function pay(group, owed) {
  for (const payer of new Set([...group.paid.keys(), ...owed.keys()])) {
    const changeUsd = (owed.get(payer) ?? 0) - (group.paid.get(payer) ?? 0)
    for (let each = payer; each; each = each.owner) each.usd += changeUsd
  }
  group.paid = owed
}

/** Return a response's size in input tokens, by rough ratios that suit every model. */
function sizeOf(tokens) {
  const written = 1.25 * (tokens.cache_creation_input_tokens ?? 0)
  const read = 0.1 * (tokens.cache_read_input_tokens ?? 0)
  return tokens.input_tokens + written + read + 5 * tokens.output_tokens
}

/** Note a model's dollars per token, if the group is all that model's. */
function learnRate(meter, { usd, responses, sides }) {
  const model = responses[0]?.model
  if (!model || sides.length > 0 || responses.some(response => response.model !== model)) return
  const rate = usd / sum(responses.map(response => response.size))
  meter.rates.set(model, [...(meter.rates.get(model) ?? []), rate].slice(-RATES_KEPT))
}

function expectedUsdOf(responses) {
  return sum(responses.map(response => response.expectedUsd ?? 0))
}

/** Return the middle value, or the lower of the middle two. */
export function median(values) {
  return values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) / 2)]
}

/** Return the sum of some numbers. */
export function sum(values) {
  return values.reduce((total, value) => total + value, 0)
}

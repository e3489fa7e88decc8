// The caps that the user set, and which of them a run has reached.

import { isOff } from './policy.js'

const DOLLARS = /^(?:(?:us)?\$|usd)?\s*(\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+\.?\d*|\.\d+)\s*(k)?\s*(?:\$|usd|dollars?)?$/
const PERCENT = /^(\d+\.?\d*|\.\d+)\s*(%|percent)?$/
const OPTIONS = {
  run: 'cap_usd',
  session: 'session_cap_usd',
  five_hour: 'five_hour_cap_percent',
  seven_day: 'weekly_cap_percent',
}
const GIVEN_BY_THE_USER = 'the cap that you gave this run (`/wfsim cap`)'
const WRAP_UP_MARGIN = 1.25
const WINDOW_MS = { five_hour: 5 * 3600_000, seven_day: 7 * 24 * 3600_000 }

/** Sums of cents are not exact in binary. */
export const MARGIN = 1e-9

/** Return the dollars in text such as `50`, `$1,000` or `50 USD`, or undefined if it is unclear. */
function dollarsIn(text) {
  const match = DOLLARS.exec(text)
  if (!match) return undefined
  const [, digits, thousands] = match
  const amount = Number(digits.replaceAll(',', ''))
  return thousands ? amount * 1000 : amount
}

/** Return the percent in text such as `80` or `80%`, or undefined if it is unclear. */
function percentIn(text) {
  const match = PERCENT.exec(text)
  if (!match) return undefined
  const [, digits, sign] = match
  const percent = Number(digits)
  const mayBeAShare = !sign && percent > 0 && percent < 1 // does 0.8 mean 80%?
  if (mayBeAShare || percent > 100) return undefined
  return percent
}

/** Tell whether a kind of cap is on a subscription's window, and so in percent. */
export function isWindow(kind) {
  return kind in WINDOW_MS
}

/** Return the amount that a person typed for a kind of cap, or undefined if it is unclear. */
export function amountIn(text, kind) {
  const plain = text.trim().toLowerCase()
  return isWindow(kind) ? percentIn(plain) : dollarsIn(plain)
}

/**
 * Return the caps that a policy sets, each as { kind, setting, text, limit }. A cap that cannot be read has no `limit`.
 * One that an organization manages also has a `ceiling`, which nobody may pass, and the `ceilingSetting` that sets it.
 */
export function capsIn(policy) {
  const caps = []
  for (const [kind, option] of Object.entries(OPTIONS)) {
    const values = policy.values[option].filter(value => !isOff(value.text))
    const candidates = values.map(value => ({ ...value, kind, limit: amountIn(value.text, kind) }))
    const managed = candidates.filter(cap => cap.isManaged)
    const unreadable = managed.find(cap => cap.limit === undefined)
    if (managed.length === 0 || unreadable) {
      caps.push(...[unreadable ?? candidates[0]].filter(Boolean))
    } else {
      const { limit: ceiling, setting: ceilingSetting } = lowestOf(managed)
      caps.push({ ...lowestOf(candidates), ceiling, ceilingSetting })
    }
  }
  return caps
}

function lowestOf(caps) {
  return caps.filter(cap => cap.limit !== undefined).toSorted((a, b) => a.limit - b.limit)[0]
}

/** Return the settings that would raise or lift an organization's cap, each with that `cap`. */
export function overruledIn(policy, caps) {
  const managed = caps.filter(cap => cap.ceiling !== undefined)
  return managed.flatMap(cap => {
    const isWithin = value => amountIn(value.text, cap.kind) <= cap.ceiling
    return policy.values[OPTIONS[cap.kind]].filter(value => !isWithin(value)).map(value => ({ ...value, cap }))
  })
}

/** Return those of the caps from `before` that the caps of `now` raise or remove. */
export function looserCaps(before, now) {
  const isKept = old => now.some(cap => cap.kind === old.kind && cap.limit <= old.limit)
  return before.filter(old => old.limit !== undefined && !isKept(old))
}

/**
 * Return the caps that bind some work now, after what the user has said of it. A cap whose use the client does not
 * report is left out. Each is { kind, setting, limit, ceiling, ceilingSetting, used, leftUsd, endsAtMs }.
 */
export function capsOn(tally, caps, session) {
  const binding = []
  for (const kind of Object.keys(OPTIONS)) {
    const set = caps.find(cap => cap.kind === kind) ?? {}
    const { ceiling = Infinity, ceilingSetting } = set
    const limit = Math.min(limitFor(tally, kind, set.limit ?? Infinity), ceiling)
    const use = limit < Infinity && useOf(kind, tally, session)
    if (!use) continue
    let setting = limit < (set.limit ?? Infinity) ? GIVEN_BY_THE_USER : set.setting
    if (limit === ceiling) setting = ceilingSetting
    const { used, endsAtMs } = use
    binding.push({ kind, setting, limit, ceiling, ceilingSetting, used, leftUsd: use.leftUsd(limit), endsAtMs })
  }
  return binding
}

function limitFor(tally, kind, setLimit) {
  const isAnswered = !isWindow(kind) || Date.now() < tally.answeredUntilMs?.[kind]
  if (!isAnswered) return setLimit
  if (tally.lifted.includes(kind)) return Infinity
  return tally.lowered?.[kind] ?? Math.max(setLimit, tally.raised[kind] ?? 0)
}

/** Return how much of a kind of cap is used, and how many dollars a limit leaves, or undefined if that is unknown. */
export function useOf(kind, tally, { usage, meter, windows }) {
  if (!isWindow(kind)) {
    if (!usage.cost) return undefined
    const used = kind === 'run' ? tally.usd : Math.max(meter.totalUsd, meter.shownUsd)
    return { used, leftUsd: limit => limit - used }
  }
  const shown = usage.rateLimits.find(window => window.kind === kind)
  if (!shown) return undefined
  const endsAtMs = Date.parse(shown.resetsAt) || Date.now() + WINDOW_MS[kind]
  if (endsAtMs <= Date.now()) return { used: 0, leftUsd: () => Infinity, endsAtMs }

  // A window's figure is as old as the request that reported it, but the dollars since then are known.
  const measured = windows[kind]
  const leftUsd = limit => {
    if (!measured?.usdPerPercent || measured.resetsAt !== shown.resetsAt) return Infinity
    return (limit - measured.percent) * measured.usdPerPercent - (meter.totalUsd - measured.usd)
  }
  return { used: shown.percentUsed, leftUsd, endsAtMs }
}

/**
 * Give some work another cap, which is Infinity for none. For a window, that holds until it resets.
 * A cap that is raised here can be raised further by the settings, but one that is lowered stands against them.
 */
export function allow(tally, cap, limit, caps) {
  const { kind } = cap
  const setLimit = caps.find(set => set.kind === kind)?.limit ?? Infinity
  tally.lifted = tally.lifted.filter(lifted => lifted !== kind)
  tally.lowered = { ...tally.lowered, [kind]: undefined }
  if (limit === Infinity) {
    tally.lifted.push(kind)
  } else if (limit < setLimit) {
    tally.lowered[kind] = limit
  } else {
    tally.raised[kind] = limit
  }
  if (isWindow(kind)) tally.answeredUntilMs = { ...tally.answeredUntilMs, [kind]: cap.endsAtMs }
}

/** Return what a cap in dollars must be raised to, for an offer to wrap up what is done. */
export function limitToWrapUp(cap, offer) {
  return Math.ceil(cap.used + WRAP_UP_MARGIN * offer.high_usd)
}

/** Tell whether a cap is used up. */
export function isReached(cap) {
  return cap.used >= cap.limit - MARGIN
}

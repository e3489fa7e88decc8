// The caps that the user set, and which of them a run has reached.

const DOLLARS = /^(?:(?:us)?\$|usd)?\s*(\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+\.?\d*|\.\d+)\s*(k)?\s*(?:\$|usd|dollars?)?$/
const PERCENT = /^(\d+\.?\d*|\.\d+)\s*(%|percent)?$/
const OFF = ['', 'none', 'off']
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
 * Return the caps that are set, each as { kind, setting, text, limit }. A variable beats its option.
 * A cap that cannot be read has no `limit`.
 */
export async function readCaps($, options) {
  // The client wants each variable's name spelt out in the call.
  const places = [
    ['run', 'cap_usd', await $.env.get('WFSIM_CAP_USD')],
    ['session', 'session_cap_usd', await $.env.get('WFSIM_SESSION_CAP_USD')],
    ['five_hour', 'five_hour_cap_percent', await $.env.get('WFSIM_FIVE_HOUR_CAP_PERCENT')],
    ['seven_day', 'weekly_cap_percent', await $.env.get('WFSIM_WEEKLY_CAP_PERCENT')],
  ]
  const caps = []
  for (const [kind, option, variable] of places) {
    let setting = `the plugin's option ${option}`
    let text = String(options[option] ?? '').trim()
    if (variable?.trim()) {
      setting = `WFSIM_${option.toUpperCase()}`
      text = variable.trim()
    }
    if (!isOff(text)) {
      caps.push({ kind, setting, text, limit: amountIn(text, kind) })
    }
  }
  return caps
}

/** Tell whether a setting's text turns it off. */
export function isOff(text) {
  return OFF.includes(text.toLowerCase())
}

/** Return those of the caps from `before` that the caps of `now` raise or remove. */
export function looserCaps(before, now) {
  const isKept = old => now.some(cap => cap.kind === old.kind && cap.limit <= old.limit)
  return before.filter(old => old.limit !== undefined && !isKept(old))
}

/**
 * Return the caps that bind some work now, after what the user has allowed it. A cap whose use the client does not
 * report is left out. Each is { kind, setting, limit, used, leftUsd, endsAtMs }.
 */
export function capsOn(tally, caps, session) {
  const binding = []
  for (const { kind, setting, limit } of caps) {
    const use = useOf(kind, tally, session)
    if (limit === undefined || use === undefined) continue
    const isAnswered = !isWindow(kind) || Date.now() < tally.answeredUntilMs?.[kind]
    if (isAnswered && tally.lifted.includes(kind)) continue
    const allowed = Math.max(limit, (isAnswered && tally.raised[kind]) || 0)
    const leftUsd = use.leftUsd(allowed)
    binding.push({ kind, setting, limit: allowed, used: use.used, leftUsd, endsAtMs: use.endsAtMs })
  }
  return binding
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

/** Let some work pass a cap: up to `limit`, or else to its end. For a window, that holds only until it resets. */
export function allow(tally, cap, limit) {
  tally.lifted = tally.lifted.filter(kind => kind !== cap.kind)
  if (limit === undefined) {
    tally.lifted.push(cap.kind)
  } else {
    tally.raised[cap.kind] = limit
  }
  if (isWindow(cap.kind)) tally.answeredUntilMs = { ...tally.answeredUntilMs, [cap.kind]: cap.endsAtMs }
}

/** Tell whether a cap is used up. */
export function isReached(cap) {
  return cap.used >= cap.limit - MARGIN
}

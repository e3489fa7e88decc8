// What the mod draws: the price in the approval dialog, the figures above its question, and the status line.

import { rowsAbove } from './question.js'
import { capsOf, liveRuns, session } from './session.js'
import * as words from './words.js'

const shown = { status: undefined, warning: undefined }

/** Draw the price above the dialog in which the user approves a launch. The client shows no hook's words there. */
export function drawPrice($, site, next) {
  return withRows($, site, next, session.launches.get(site.props.tool_use_id)?.rows ?? [])
}

/** Draw the latest figures above a question of this mod. */
export function drawFigures($, site, next) {
  return withRows($, site, next, rowsAbove(site.props.questions))
}

async function withRows($, site, next, rows) {
  const dialog = await next(site)
  if (rows.length === 0) return dialog
  const { Box, Text } = $.ui.resolve(site)
  return h(Box, { flexDirection: 'column' }, ...rows.map(row => h(Text, { bold: true }, row)), dialog)
}

/** Add the live runs to the status line of a terminal. */
export function drawStatus($, site, next) {
  if (!shown.status) return next(site)
  const text = [site.props.text, shown.status].filter(Boolean).join('\n')
  return next({ ...site, props: { ...site.props, text } })
}

/** Bring the status up to date. The client's own place for it has a warning sign, so that is kept for a cause. */
export async function showStatus($) {
  const runs = liveRuns()
  const text = runs.map(run => words.status(run, capsOf(run.tally), { isNamed: runs.length > 1 })).join('; ')
  const hasStatusLine = (await $.session.surfaces()).every(surface => surface === 'terminal')
  const isWarning = runs.some(words.causeForWarning) || !hasStatusLine
  const status = (!isWarning && text && `wfsim: ${text}`) || undefined
  const warning = (isWarning && text) || undefined
  if (warning !== shown.warning) $.ui.status(warning)
  const hasChanged = status !== shown.status
  Object.assign(shown, { status, warning })
  if (hasChanged && session.isAttended) $.ui.invalidate('ui.render')
}

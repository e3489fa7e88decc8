// The plugin's settings: what each is set to, where, and what is set in vain.
//
// Each has an option and a variable, and the variable wins. But an organization's managed settings are a ceiling:
// with those, every value that can be seen is a candidate, and the lowest holds.

const OFF = ['', 'none', 'off']
const LOOKS_LIKE_A_LIMIT = /^WFSIM_.*(CAP|OVER|LIMIT|BUDGET|MAX|EARLY|ASK)/i
/** By the client's name for a source of settings, the strongest first. */
const FILES = {
  policy: "your organization's managed settings",
  flag: 'the settings of --settings',
  local: '.claude/settings.local.json',
  project: '.claude/settings.json',
  user: 'your own settings.json',
}
const WITHOUT_OPTIONS = ['local', 'project']

/**
 * Return the `values` of each setting by its option's name, and `warnings`.
 * A value is { text, setting, isManaged }, where `setting` names its place. The managed ones come first.
 */
export async function readPolicy($, options) {
  const variables = await readVariables($)
  const files = {}
  for (const source of Object.keys(FILES)) {
    files[source] = (await $.settings.read({ source }).catch(() => undefined)) ?? {}
  }
  const values = {}
  for (const name of Object.keys(variables)) {
    values[name] = valuesOf(name, { variable: variables[name], option: options[name], files })
  }
  return { values, warnings: setInVain(files, Object.keys(variables)) }
}

async function readVariables($) {
  // The client wants each variable's name spelt out in the call.
  return {
    cap_usd: await $.env.get('WFSIM_CAP_USD'),
    session_cap_usd: await $.env.get('WFSIM_SESSION_CAP_USD'),
    five_hour_cap_percent: await $.env.get('WFSIM_FIVE_HOUR_CAP_PERCENT'),
    weekly_cap_percent: await $.env.get('WFSIM_WEEKLY_CAP_PERCENT'),
    ask_over: await $.env.get('WFSIM_ASK_OVER'),
    deny_over: await $.env.get('WFSIM_DENY_OVER'),
    ask_claude: await $.env.get('WFSIM_ASK_CLAUDE'),
    stop_early: await $.env.get('WFSIM_STOP_EARLY'),
  }
}

function valuesOf(name, { variable, option, files }) {
  const inVariables = []
  const inOptions = []
  for (const [source, file] of Object.entries(files)) {
    const isManaged = source === 'policy'
    const place = FILES[source]
    inVariables.push(valueOf(file.env?.[variableOf(name)], `${variableOf(name)} in ${place}`, isManaged))
    if (!WITHOUT_OPTIONS.includes(source)) {
      inOptions.push(valueOf(optionsIn(file)[name], `the plugin's option ${name} in ${place}`, isManaged))
    }
  }
  // What the client has merged comes from the strongest file that has the same text, or else from the shell.
  const placed = (merged, written) => written.find(value => value.text === merged.text) ?? merged
  const effective = [
    placed(valueOf(variable, variableOf(name)), inVariables),
    placed(valueOf(option, `the plugin's option ${name}`), inOptions),
  ].filter(value => value.text)

  const written = [...inVariables, ...inOptions].filter(value => value.text)
  const managed = written.filter(value => value.isManaged)
  if (managed.every(value => isOff(value.text)) && !isSwitch(name)) return effective.slice(0, 1)
  if (managed.length === 0) return effective.slice(0, 1)
  return [...new Set([...managed, ...effective, ...written])]
}

function valueOf(text, setting, isManaged = false) {
  return { text: String(text ?? '').trim(), setting, isManaged }
}

function variableOf(name) {
  return `WFSIM_${name.toUpperCase()}`
}

function isSwitch(name) {
  return name === 'ask_claude' || name === 'stop_early'
}

function optionsIn(file) {
  const configs = Object.entries(file.pluginConfigs ?? {}).filter(([id]) => id.split('@')[0] === 'wfsim')
  return Object.assign({}, ...configs.map(([, config]) => config?.options))
}

/** Return a warning for each limit that is written where nothing reads it. */
function setInVain(files, names) {
  const warnings = []
  for (const [source, file] of Object.entries(files)) {
    for (const name of Object.keys(optionsIn(file))) {
      const opening = `The option ${name} in ${FILES[source]} has no effect`
      if (!names.includes(name)) {
        warnings.push(`${opening}: wfsim's options are ${names.join(', ')}.`)
      } else if (WITHOUT_OPTIONS.includes(source)) {
        warnings.push(`${opening}: Claude Code reads no plugin's options there. Set ${variableOf(name)} under "env".`)
      }
    }
    const variables = names.map(variableOf)
    for (const variable of Object.keys(file.env ?? {})) {
      if (LOOKS_LIKE_A_LIMIT.test(variable) && !variables.includes(variable)) {
        warnings.push(`${variable} in ${FILES[source]} has no effect: wfsim reads ${variables.join(', ')}.`)
      }
    }
  }
  return warnings
}

/** Tell whether a setting's text sets no cap or limit. */
export function isOff(text) {
  return OFF.includes(text.toLowerCase())
}

/** Tell whether a switch, which is on by default, is on. */
export function isOn(values) {
  const text = values[0]?.text.toLowerCase() ?? 'on'
  return !isOff(text) && !['false', 'no', '0'].includes(text)
}

/** Return the limits on a forecast, as { kind, text, setting }. wfsim reads them, since one may be in percent. */
export function limitsIn({ values }) {
  return ['ask_over', 'deny_over'].flatMap(kind => {
    return values[kind].filter(({ text }) => !isOff(text)).map(({ text, setting }) => ({ kind, text, setting }))
  })
}

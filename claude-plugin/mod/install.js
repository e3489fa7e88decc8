// Finds the command that starts wfsim, with no shell. scripts/launcher.py installs it, and needs only some Python.
//
// Every program is started by its full path, since Windows would look for a bare name in the working folder first.

import { sayOnce } from './session.js'

const PYTHONS = ['python3', 'python', 'py', 'python3.14', 'python3.13', 'python3.12', 'python3.11']
const CAN_RUN_THE_LAUNCHER = 'import sys; sys.exit(sys.version_info < (3, 8))'
const UV_RUN = ['run', '--quiet', '--no-project', '--python-preference=only-managed', '--python=>=3.11', 'python']
const UV_GIVES_UP_SOON = { UV_HTTP_TIMEOUT: '10', UV_HTTP_RETRIES: '1' }
const GET_UV = 'curl -LsSf https://astral.sh/uv/install.sh | sh'
const GET_UV_ON_WINDOWS = 'powershell -ExecutionPolicy ByPass -c "irm https://astral.sh/uv/install.ps1 | iex"'
const COMMAND_IN_SKILL = /^sh ".*" wfsim(?= )/gm
const POLL_MS = 2000
const LONGEST_WAIT_MS = 170_000 // the launcher gives up before that, and says why

const found = { command: undefined, python: undefined, uvFailure: undefined }

/** At a session's start: have wfsim installed in the background if that is due, and say what came of it. */
export function prepare($) {
  installIfDue($).catch(error => sayOnce($, `wfsim cannot price workflows: ${error.message}`))
}

/** No call waits for the install, since `claude -p` waits up to a minute after each turn for a mod's calls. */
async function installIfDue($) {
  const installed = await recordedInstall($)
  if (installed && Object.keys(installed.missing ?? {}).length === 0) return
  await runLauncher($, 'install')
  let news
  do {
    await new Promise(resolve => $.clock.after(POLL_MS, resolve))
    news = (await runLauncher($, 'news')).trim()
  } while (news === 'installing')
  if (news) sayOnce($, news)
}

/** Return the argv that starts wfsim, once any install has ended. Otherwise throw the line that says what to do. */
export async function wfsimCommand($) {
  // Each caller waits on a process of its own, which costs its hook no time. A shared promise would.
  found.command ??= (await recordedInstall($))?.command ?? JSON.parse(await runLauncher($, 'find'))
  return [...found.command]
}

/** Return the skill's text with the command that was installed, in place of the one that needs `sh`. */
export async function withInstalledCommand($, text) {
  const actsInQuotes = (await isWindows($)) ? /[$`]/g : /[$`"\\]/g
  const quoted = word => `"${word.replace(actsInQuotes, '\\$&')}"`
  const line = await wfsimCommand($).then(command => command.map(quoted).join(' '), () => undefined)
  return line ? text.replace(COMMAND_IN_SKILL, () => line) : text
}

/** Return what scripts/launcher.py prints for one of its actions, or throw its complaint. */
export async function runLauncher($, action, stdin = '') {
  found.python ??= await findPython($)
  const command = [...found.python, '-I', '-S', `${$.plugin.root}/scripts/launcher.py`, action]
  const env = { CLAUDE_PROJECT_DIR: await $.session.root() }
  const child = await $.process.run(command, { cwd: $.plugin.root, env, stdin, timeoutMs: LONGEST_WAIT_MS })
  if (child.exitCode !== 0) throw new Error(lastLine(child))
  return child.stdout
}

/** Return what an install recorded for this version of the plugin, if its program is unchanged. */
async function recordedInstall($) {
  try {
    const installed = JSON.parse(await $.fs.read(`${await dataFolder($)}/installed.json`))
    const manifest = JSON.parse(await $.fs.read(`${$.plugin.root}/.claude-plugin/plugin.json`))
    const program = await $.fs.stat(installed.command[0])
    const isCurrent = installed.version === manifest.version && installed.changed_s === Math.floor(program.mtimeMs / 1000)
    return isCurrent && (await $.fs.exists(installed.command.at(-1))) ? installed : undefined
  } catch {
    return undefined // the launcher looks again, and can also read a folder on a network
  }
}

/** Return the command of a Python for the launcher: the one that was recorded, or one on the PATH, or uv's. */
async function findPython($) {
  const recorded = await $.fs.read(`${await dataFolder($)}/python.txt`).catch(() => '')
  if (recorded && (await canRunLauncher($, recorded.trim()))) return [recorded.trim()]

  const programs = await programsOnPath($)
  for (const python of PYTHONS.flatMap(name => programs.filter(program => program.name === name))) {
    if (!(await isAppleStub($, python.path)) && (await canRunLauncher($, python.path))) return [python.path]
  }

  const uv = programs.find(program => program.name === 'uv')
  if (uv) return pythonOfUv($, uv.path)
  throw new Error(`it needs Python or uv. Run: ${(await isWindows($)) ? GET_UV_ON_WINDOWS : GET_UV}`)
}

/** Return the command of a Python of uv's, which uv downloads if it has none. That is tried once a session. */
async function pythonOfUv($, uv) {
  if (found.uvFailure) throw found.uvFailure
  const init = { cwd: $.plugin.root, env: UV_GIVES_UP_SOON, timeoutMs: LONGEST_WAIT_MS }
  const child = await $.process
    .run([uv, ...UV_RUN, '-I', '-c', ''], init)
    .catch(error => ({ exitCode: 1, stderr: error.message }))
  if (child.exitCode === 0) return [uv, ...UV_RUN]
  found.uvFailure = new Error('uv could not download a Python. Before the next session, run: uv python install')
  throw found.uvFailure
}

function canRunLauncher($, python) {
  return succeeds($, [python, '-I', '-S', '-c', CAN_RUN_THE_LAUNCHER])
}

/** Tell whether a Python only opens a dialog, as Apple's does until the command line tools are installed. */
async function isAppleStub($, python) {
  if (python !== '/usr/bin/python3' || !(await $.fs.exists('/usr/bin/xcode-select'))) return false
  return !(await succeeds($, ['/usr/bin/xcode-select', '-p']))
}

/** Run a program away from the project, whose `.python-version` may name a Python that is not there. */
async function succeeds($, command) {
  const child = await $.process.run(command, { cwd: $.plugin.root }).catch(() => undefined)
  return child?.exitCode === 0
}

/** Return the programs on the PATH and where uv installs itself, without any in the project's folder. */
async function programsOnPath($) {
  const [separator, suffix] = (await isWindows($)) ? [';', '.exe'] : [':', '']
  const home = await homeFolder($)
  const project = await $.session.root()
  const isOfProject = folder => isWithin(folder, project) && !isWithin(home, project)
  const isAbsolute = folder => /^(\/|[a-z]:[\\/])/i.test(folder)

  const folders = new Set([...((await $.env.get('PATH')) ?? '').split(separator), `${home}/.local/bin`])
  const programs = []
  for (const folder of [...folders].filter(folder => isAbsolute(folder) && !isOfProject(folder))) {
    const files = (await $.fs.list(folder).catch(() => [])).map(entry => entry.name)
    const names = [...PYTHONS, 'uv'].filter(name => files.includes(name + suffix))
    programs.push(...names.map(name => ({ name, path: `${folder.replace(/[\\/]$/, '')}/${name}${suffix}` })))
  }
  return programs
}

function isWithin(path, folder) {
  const plainly = text => `${text}/`.replace(/[\\/]+/g, '/').toLowerCase()
  return plainly(path).startsWith(plainly(folder))
}

/** Return the folder of the plugin's own wfsim, as `data_folder` in scripts/finding.py does. */
export async function dataFolder($) {
  const config = (await $.env.get('CLAUDE_CONFIG_DIR')) || `${await homeFolder($)}/.claude`
  return `${config}/plugins/data/wfsim-wfsim`
}

async function homeFolder($) {
  return (await isWindows($)) ? $.env.get('USERPROFILE') : $.env.get('HOME')
}

async function isWindows($) {
  return !$.plugin.root.startsWith('/')
}

function lastLine(child) {
  return child.stderr.trim().split('\n').at(-1) || `the launcher failed with exit code ${child.exitCode}`
}

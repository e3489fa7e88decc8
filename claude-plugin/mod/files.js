// The files that the client keeps of a run: its journal, its record and its agents' transcripts.
//
// A mod can read 4 MiB at a time, and an agent's result can make a journal or a record much larger.

const PIECE_BYTES = 1024 * 1024
const OVERLAP_BYTES = 1024 // more than any match below, so that none is lost between two pieces
const JOURNAL_ROW = /^\{"type":"(started|result|failed)","key":"[^"]*","agentId":"([^"]*)"/gm
const TASK_ID = /"taskId":"([^"]*)"/
const STATUS = /"status":"(\w+)","startTime":/g

/** Return what is known of a journal that has not been read: the ids of the agents that started, ended and failed. */
export function newJournal() {
  return { bytesRead: 0, started: new Set(), ended: new Set(), failed: new Set() }
}

/** Bring what is known of a journal up to date with the one in a run's folder. */
export async function readJournal($, journal, folder) {
  const path = `${folder}/journal.jsonl`
  const size = await sizeOf($, path)
  for (let start = journal.bytesRead; start < size; start += PIECE_BYTES) {
    for (const [, type, agentId] of (await readPiece($, path, start)).matchAll(JOURNAL_ROW)) {
      const ids = type === 'started' ? journal.started : journal.ended
      ids.add(agentId)
      if (type === 'failed') journal.failed.add(agentId)
    }
  }
  journal.bytesRead = Math.max(size, journal.bytesRead)
}

/**
 * Return the status in the record that the client writes when a launch ends, or undefined before that.
 * The record goes to the conversation of that moment, which may not be the launch's.
 */
export async function recordedStatus($, run) {
  if (!run.receipt.folder) return undefined
  for (const folder of Object.values(run.tally.conversations)) {
    const status = await statusIn($, `${folder}/workflows/${run.id}.json`, run.receipt).catch(() => undefined)
    if (status) return status
  }
  // A mod may read nothing on a network share. There, what it was told must do.
  return run.toldStatus && $.fs.exists(run.receipt.folder).then(() => undefined, () => run.toldStatus)
}

async function statusIn($, path, receipt) {
  const { size, mtimeMs } = await $.fs.stat(path)
  const head = await $.fs.read(path, { length: OVERLAP_BYTES }).catch(() => undefined)
  if (head === undefined) return mtimeMs > receipt.atMs ? 'unknown' : undefined // an older client reads no ranges
  const isThisLaunch = receipt.taskId ? TASK_ID.exec(head)?.[1] === receipt.taskId : mtimeMs > receipt.atMs
  if (!isThisLaunch) return undefined
  // The run's status comes after its result, which could hold the same words.
  for (let start = size - (size % PIECE_BYTES); start >= 0; start -= PIECE_BYTES) {
    const last = [...(await readPiece($, path, start)).matchAll(STATUS)].at(-1)
    if (last) return last[1]
  }
  return undefined // it is half written
}

/**
 * Give a conversation all that a resume needs, of a run that went on through `/clear` or `/resume`.
 *
 * The client looks only in the conversation that resumes. But it left the journal where the run was launched, and each
 * line of a transcript in the conversation of its moment. Nothing is removed.
 */
export async function gatherRun($, tally, runId, conversation) {
  const inConversation = folder => `${folder}/subagents/workflows/${runId}`
  const folders = Object.values(tally.conversations ?? {}).map(inConversation)
  const here = inConversation(conversation.folder)
  if (folders.length < 2 || !folders.includes(here)) return

  const journals = await existing($, folders, 'journal.jsonl')
  const fullest = journals.toSorted((a, b) => b.size - a.size)[0]
  if (!fullest) return
  if (fullest.folder !== here) await $.fs.copy(fullest.path, `${here}/journal.jsonl`)

  const journal = newJournal()
  await readJournal($, journal, here)
  for (const agentId of journal.started) {
    if (journal.ended.has(agentId)) continue
    await joinFiles($, await existing($, folders, `agent-${agentId}.jsonl`), here)
    const [meta] = await existing($, folders, `agent-${agentId}.meta.json`)
    if (meta && !(await $.fs.exists(`${here}/${meta.name}`))) await $.fs.copy(meta.path, `${here}/${meta.name}`)
  }
}

/** Put every line of some files of one name, once each, into the file of that name in a folder. */
async function joinFiles($, files, folder) {
  if (files.every(file => file.folder === folder)) return
  const lines = new Set()
  for (const file of files.toSorted((a, b) => a.mtimeMs - b.mtimeMs)) {
    for (const line of (await readWhole($, file)).split('\n')) lines.add(line)
  }
  lines.delete('')
  const path = `${folder}/${files[0].name}`
  await $.fs.write(`${path}.joined`, `${[...lines].join('\n')}\n`)
  await $.fs.rename(`${path}.joined`, path)
}

async function readWhole($, { path, size }) {
  const bytes = new Uint8Array(size)
  for (let offset = 0; offset < size; offset += PIECE_BYTES) {
    const { base64 } = await $.fs.read(path, { as: 'bytes', offset, length: Math.min(PIECE_BYTES, size - offset) })
    bytes.set(Uint8Array.fromBase64(base64), offset)
  }
  return new TextDecoder().decode(bytes)
}

/** Return the files of one name that some folders hold. */
async function existing($, folders, name) {
  const files = []
  for (const folder of folders) {
    const path = `${folder}/${name}`
    const stat = await $.fs.stat(path).catch(() => undefined)
    if (stat) files.push({ ...stat, folder, name, path })
  }
  return files
}

async function sizeOf($, path) {
  return (await $.fs.stat(path).catch(() => undefined))?.size ?? 0
}

function readPiece($, path, start) {
  return $.fs.read(path, { offset: Math.max(0, start - OVERLAP_BYTES), length: PIECE_BYTES + OVERLAP_BYTES })
}

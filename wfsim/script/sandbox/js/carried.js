// The lists that a prompt carries. discover/items.py works out from them how many items its agent has.

const LATEST_LISTS_CHECKED = 6
const MOST_LISTS_CHECKED = 300
const LONGEST_ENTRY = 200
const LEAST_IN_A_LONG_LIST = 10
const carried = []
const longLists = []
const listsWritten = []
const endsByText = new Map()
const cutLists = new WeakSet()
const capsSeen = new Set()
const longestByHandle = new Map()
let nextListWritten = 0

// Returns the text by which an entry of a real list can be found in a prompt.
function textOfEntry(entry) {
  if (things.has(entry)) return ''
  if (entry === null || typeof entry !== 'object') return String(entry ?? '').slice(0, LONGEST_ENTRY)
  for (const field in entry) {
    const value = Object.getOwnPropertyDescriptor(entry, field)?.value // a getter would count the field as read
    if (typeof value === 'string') return value.slice(0, LONGEST_ENTRY)
  }
  return ''
}

// Notes a list that the script may be writing into a prompt, and returns it. Made-up entries are found by their words.
function noteList(list) {
  if (!Array.isArray(list) || !list.length) return list
  const first = textOfEntry(list[0])
  if (!first || wordIn(first)) return list
  const last = textOfEntry(list.at(-1))
  if (last) listsWritten.push({ first: endOf(first), last: endOf(last), count: list.length, isCut: cutLists.has(list) })
  noteLongList(list)
  return list
}

// Returns the one record for a list's first or last entry. A script often writes the same list many times.
function endOf(text) {
  return endsByText.get(text) ?? keep(endsByText, text, { text, call: -1, at: -1 })
}

// Returns where the prompt of the call being made has a list's end, or -1. It is looked for only once.
function placeOfEnd(prompt, end) {
  if (end.call !== calls.length) {
    end.call = calls.length
    end.at = placeIn(prompt, end.text)
  }
  return end.at
}

// Notes a real list that the script goes through, and may be writing out to its agents a stretch at a time.
function noteLongList(list) {
  if (!Array.isArray(list) || list.length < LEAST_IN_A_LONG_LIST || cutLists.has(list)) return
  if (longLists.includes(list) || wordIn(textOfEntry(list[0]))) return
  longLists.unshift(list)
  longLists.length = min(longLists.length, LATEST_LISTS_CHECKED)
}

// Returns the entries of a long list that a prompt has from this index on, in order, as a list that was cut out.
function stretchIn(prompt, list, start) {
  let count = 0
  let from = 0
  while (start + count < list.length) {
    const text = textOfEntry(list[start + count])
    const at = text ? prompt.indexOf(text, from) : -1
    if (at < 0) break
    from = at + text.length
    count++
  }
  if (!count || count === list.length) return undefined
  return { count, first: textOfEntry(list[start]), last: textOfEntry(list[start + count - 1]), isCut: true }
}

// Returns the next stretch of the long list that a form's first call began, as when a loop adds entries to a text.
function stretchesIn(prompt, form) {
  if (!form.callCount) {
    form.longList = longLists.find(list => stretchIn(prompt, list, 0)?.count > 1)
    form.entriesGiven = 0
  }
  const stretch = form.longList && stretchIn(prompt, form.longList, form.entriesGiven)
  if (!stretch) return []
  form.entriesGiven += stretch.count
  return [stretch]
}

// Returns the real lists in a prompt. Most are written just before their call, or else in the order of the calls.
function realListsIn(prompt, form) {
  const found = []

  function check(index) {
    const { first, last, count, isCut } = listsWritten[index]
    const at = placeOfEnd(prompt, first)
    if (at < 0 || placeOfEnd(prompt, last) < 0) return
    if (last.at < at && !prompt.includes(last.text, at)) return
    nextListWritten = index + 1
    found.push({ count, first: first.text, last: last.text, isCut })
  }
  const checked = form.callCount ? LATEST_LISTS_CHECKED : MOST_LISTS_CHECKED
  const firstChecked = max(listsWritten.length - checked, 0)
  if (nextListWritten < firstChecked) check(nextListWritten)
  for (let index = firstChecked; index < listsWritten.length; index++) check(index)
  return found
}

// Returns, for each field of made-up lists, the entries that these words of a prompt are from.
function madeUpListsIn(found, call) {
  const bySubject = new Map()
  for (let index = 0; index < found.length; index++) {
    const word = found[index]
    // Marking an entry with the call is much quicker than a set of them.
    for (let entry = word.place.entry; entry && entry.seenBy !== call; entry = entry.outer) {
      entry.seenBy = call
      const seen = bySubject.get(entry.list.subject)
      if (seen) {
        seen.count++
        seen.last = entry
      } else {
        bySubject.set(entry.list.subject, { count: 1, first: entry, last: entry })
      }
    }
  }

  const idOf = entry => `${entry.list.id}#${entry.index}`
  const lists = []
  for (const [{ key, name }, { count, first, last }] of bySubject) {
    if (count === 1 && !call.form.listsCarried.has(key)) continue
    lists.push({ key, name, count, first: idOf(first), last: idOf(last), isNested: !!first.outer })
  }
  return lists
}

// Records the rows of `Carried` for a call. A list of one matters only as the last batch of several.
function noteListsCarried(call, prompt) {
  const form = call.form
  const lists = listsWritten.length ? realListsIn(prompt, form) : []
  if (longLists.length && !lists.some(list => list.count > 1)) lists.push(...stretchesIn(prompt, form))
  const found = listCount ? wordsShown(call.source) : []
  if (found.length > 1 || form.listsCarried.size) lists.push(...madeUpListsIn(found, call))
  for (const { key = '', name = '', count, first, last, isCut = false, isNested = false } of lists) {
    if (count > 1) form.listsCarried.add(key)
    if (!form.listsCarried.has(key)) continue
    carried.push([calls.length, key, name, count, first, last, isCut, isNested])
  }
}

// Returns a constant or a list as an edit of the script would leave it. syntax/handles.py says which these are.
function edited(handle, value) {
  const size = Object.hasOwn(setup.edits, handle) ? setup.edits[handle] : undefined
  if (typeof value === 'number') return size ?? value
  if (!Array.isArray(value)) return value
  longestByHandle.set(handle, max(longestByHandle.get(handle) ?? 0, value.length))
  return size === undefined ? value : value.$slice(0, size)
}

for (const name of ['join', 'forEach', 'reduce']) {
  watch(name, list => {
    noteList(list)
  })
}
for (const name of ['slice', 'splice']) {
  watch(name, (list, start, end, given) => {
    if (!Array.isArray(list)) return undefined
    if (start === 0 && end > 0) capsSeen.add(floor(end))
    const part = list[name].apply(list, given)
    if (given.length > 1) cutLists.add(part)
    return part
  })
}
watch('map', (list, callback, owner) => {
  if (!cutLists.has(list)) return undefined
  const mapped = list.map(callback, owner)
  cutLists.add(mapped)
  return mapped
})

const { toString } = Array.prototype
patch(Array.prototype, 'toString', function () {
  return toString.call(noteList(this))
})
patch(JSON, 'stringify', (value, ...format) => {
  isCopyingAsJson = true
  try {
    if (Array.isArray(value)) noteList(value)
    else if (!things.has(value) && value?.constructor === Object) Object.values(value).forEach(noteList)
    return stringify(value, ...format)
  } finally {
    isCopyingAsJson = false
  }
})

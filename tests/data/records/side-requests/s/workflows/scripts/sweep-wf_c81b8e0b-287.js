export const meta = { name: 'sweep', description: 'a test' }
const options = {}
return await parallel(["a0", "a1", "a2", "a3"].map(n => () => agent(`@@${n}`, { label: `check:${n}`, ...options })))

export const meta = { name: 'stop-edit-115', description: 'conformance case' }
await agent(`@@a`, { label: `a`, model: 'sonnet' })
await parallel([
  () => pipeline([0, 1, 2],
    (_, i) => parallel([0, 1, 2].map(j => () => agent(`@@b.${i}.${j}`, { label: `b:${i}:${j}` }))),
    (_, i) => agent(`@@c.${i}`, { label: `c:${i}` }),
  ),
  () => parallel([0, 1].map(i => () => agent(`@@d.${i}`, { label: `d:${i}` }))),
])
await agent(`@@e`, { label: `e` })

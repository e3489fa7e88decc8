export const meta = { name: 'stop-edit-123', description: 'conformance case' }
await agent(`@@a`, { label: `a` })
await parallel([
  () => pipeline([0, 1, 2],
    (_, i) => agent(`@@b.${i}`, { label: `b:${i}` }),
    (_, i) => parallel([0, 1].map(j => () => agent(`@@c.${i}.${j}`, { label: `c:${i}:${j}` }))),
  ),
  () => agent(`@@d`, { label: `d`, model: 'sonnet' }),
])

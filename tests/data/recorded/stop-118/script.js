export const meta = { name: 'stop-118', description: 'conformance case' }
await agent(`@@a`, { label: `a`, model: 'sonnet' })
await pipeline([0, 1],
  (_, i) => agent(`@@b.${i}`, { label: `b:${i}` }),
  (_, i) => parallel([0, 1, 2].map(j => () => agent(`@@c.${i}.${j}`, { label: `c:${i}:${j}`, model: 'sonnet' }))),
  (_, i) => agent(`@@d.${i}`, { label: `d:${i}` }),
)
await agent(`@@e`, { label: `e`, model: 'sonnet' })

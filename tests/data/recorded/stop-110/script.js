export const meta = { name: 'stop-110', description: 'conformance case' }
await parallel([0, 1].map(i => () => agent(`@@a.${i}`, { label: `a:${i}` })))
await pipeline([0, 1],
  (_, i) => agent(`@@b.${i}`, { label: `b:${i}`, model: 'sonnet' }),
  (_, i) => parallel([0, 1].map(j => () => agent(`@@c.${i}.${j}`, { label: `c:${i}:${j}` }))),
)
await agent(`@@d`, { label: `d` })

export const meta = { name: 'fail-124', description: 'conformance case' }
await agent(`@@a`, { label: `a` })
await pipeline([0, 1],
  (_, i) => parallel([0, 1, 2].map(j => () => agent(`@@b.${i}.${j}`, { label: `b:${i}:${j}`, model: 'sonnet' }))),
)
await agent(`@@c`, { label: `c`, model: 'sonnet' })

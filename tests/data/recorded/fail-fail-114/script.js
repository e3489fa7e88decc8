export const meta = { name: 'fail-fail-114', description: 'conformance case' }
await pipeline([0, 1, 2],
  (_, i) => parallel([0, 1, 2].map(j => () => agent(`@@a.${i}.${j}`, { label: `a:${i}:${j}`, model: 'sonnet' }))),
)
await agent(`@@b`, { label: `b` })

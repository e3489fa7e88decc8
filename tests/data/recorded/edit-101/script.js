export const meta = { name: 'edit-101', description: 'conformance case' }
await pipeline([0, 1],
  (_, i) => agent(`@@a.${i}`, { label: `a:${i}`, model: 'sonnet' }),
)
await pipeline([0, 1, 2],
  (_, i) => parallel([0, 1, 2].map(j => () => agent(`@@b.${i}.${j}`, { label: `b:${i}:${j}` }))),
)

export const meta = { name: 'fail-edit-129', description: 'conformance case' }
await pipeline([0, 1],
  (_, i) => agent(`@@a.${i}`, { label: `a:${i}`, model: 'sonnet' }),
  (_, i) => parallel([0, 1, 2].map(j => () => agent(`@@b.${i}.${j}`, { label: `b:${i}:${j}`, model: 'sonnet' }))),
)

export const meta = { name: 'fail-edit-113', description: 'conformance case' }
await pipeline([0, 1],
  (_, i) => agent(`@@a.${i}`, { label: `a:${i}` }),
  (_, i) => parallel([0, 1].map(j => () => agent(`@@b.${i}.${j}`, { label: `b:${i}:${j}` }))),
  (_, i) => agent(`@@c.${i}`, { label: `c:${i}` }),
)

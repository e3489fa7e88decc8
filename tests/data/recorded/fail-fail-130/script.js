export const meta = { name: 'fail-fail-130', description: 'conformance case' }
await pipeline([0, 1, 2],
  (_, i) => parallel([0, 1].map(j => () => agent(`@@a.${i}.${j}`, { label: `a:${i}:${j}` }))),
  (_, i) => parallel([0, 1].map(j => () => agent(`@@b.${i}.${j}`, { label: `b:${i}:${j}`, model: 'sonnet' }))),
)

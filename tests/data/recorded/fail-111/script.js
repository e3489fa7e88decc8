export const meta = { name: 'fail-111', description: 'conformance case' }
for (let i = 0; i < 2; i++) {
  await agent(`@@a.${i}`, { label: `a:${i}`, model: 'sonnet' })
}
await pipeline([0, 1, 2],
  (_, i) => parallel([0, 1].map(j => () => agent(`@@b.${i}.${j}`, { label: `b:${i}:${j}`, model: 'sonnet' }))),
)

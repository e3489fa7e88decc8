export const meta = { name: 'fail-fail-122', description: 'conformance case' }
await pipeline([0, 1],
  (_, i) => agent(`@@a.${i}`, { label: `a:${i}`, model: 'sonnet' }),
  (_, i) => parallel([
    async () => {
      await parallel([0, 1].map(j => () => agent(`@@b.${i}.${j}`, { label: `b:${i}:${j}` })))
      await agent(`@@c.${i}`, { label: `c:${i}` })
    },
    () => agent(`@@d.${i}`, { label: `d:${i}`, model: 'sonnet' }),
  ]),
)

export const meta = { name: 'fail-108', description: 'conformance case' }
await pipeline([0, 1],
  (_, i) => agent(`@@a.${i}`, { label: `a:${i}`, model: 'sonnet' }),
  (_, i) => parallel([0, 1].map(j => () => agent(`@@b.${i}.${j}`, { label: `b:${i}:${j}`, model: 'sonnet' }))),
  async (_, i) => {
    for (let j = 0; j < 2; j++) {
      if ((await agent(`@@c.${i}.${j}`, { label: `c:${i}:${j}` })) === null) return null
      if ((await agent(`@@d.${i}.${j}`, { label: `d:${i}:${j}` })) === null) return null
    }
  },
)
await agent(`@@e`, { label: `e`, model: 'sonnet' })

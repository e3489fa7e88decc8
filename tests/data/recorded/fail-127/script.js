export const meta = { name: 'fail-127', description: 'conformance case' }
await parallel([0, 1].map(i => () => agent(`@@a.${i}`, { label: `a:${i}`, model: 'sonnet' })))
await pipeline([0, 1],
  async (_, i) => {
    for (let j = 0; j < 2; j++) {
      if ((await agent(`@@b.${i}.${j}`, { label: `b:${i}:${j}` })) === null) return null
    }
  },
  (_, i) => parallel([0, 1].map(j => () => agent(`@@c.${i}.${j}`, { label: `c:${i}:${j}` }))),
)

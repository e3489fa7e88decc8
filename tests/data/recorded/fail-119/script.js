export const meta = { name: 'fail-119', description: 'conformance case' }
await pipeline([0, 1],
  (_, i) => agent(`@@a.${i}`, { label: `a:${i}` }),
  async (_, i) => {
    for (let j = 0; j < 2; j++) {
      if ((await agent(`@@b.${i}.${j}`, { label: `b:${i}:${j}` })) === null) return null
    }
  },
  (_, i) => agent(`@@c.${i}`, { label: `c:${i}` }),
)
await agent(`@@d`, { label: `d`, model: 'sonnet' })

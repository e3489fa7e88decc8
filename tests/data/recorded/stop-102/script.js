export const meta = { name: 'stop-102', description: 'conformance case' }
await pipeline([0, 1],
  async (_, i) => {
    for (let j = 0; j < 2; j++) {
      if ((await agent(`@@a.${i}.${j}`, { label: `a:${i}:${j}` })) === null) return null
    }
  },
  (_, i) => parallel([0, 1, 2].map(j => () => agent(`@@b.${i}.${j}`, { label: `b:${i}:${j}`, model: 'sonnet' }))),
)

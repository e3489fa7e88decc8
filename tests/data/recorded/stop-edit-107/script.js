export const meta = { name: 'stop-edit-107', description: 'conformance case' }
await agent(`@@a`, { label: `a` })
await pipeline([0, 1],
  (_, i) => agent(`@@b.${i}`, { label: `b:${i}`, model: 'sonnet' }),
  async (_, i) => {
    for (let j = 0; j < 2; j++) {
      if ((await agent(`@@c.${i}.${j}`, { label: `c:${i}:${j}` })) === null) return null
      if ((await agent(`@@d.${i}.${j}`, { label: `d:${i}:${j}` })) === null) return null
    }
  },
)

export const meta = { name: 'edit-125', description: 'conformance case' }
await pipeline([0, 1],
  (_, i) => agent(`@@a.${i}`, { label: `a:${i}` }),
  (_, i) => parallel([0, 1].map(j => () => agent(`@@b.${i}.${j}`, { label: `b:${i}:${j}` }))),
  async (_, i) => {
    for (let j = 0; j < 2; j++) {
      if ((await agent(`@@c.${i}.${j}`, { label: `c:${i}:${j}`, model: 'sonnet' })) === null) return null
    }
  },
)
await agent(`@@d`, { label: `d` })

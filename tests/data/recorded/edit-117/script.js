export const meta = { name: 'edit-117', description: 'conformance case' }
for (let i = 0; i < 2; i++) {
  await agent(`@@a.${i}`, { label: `a:${i}`, model: 'sonnet' })
}
await pipeline([0, 1],
  (_, i) => agent(`@@b.${i}`, { label: `b:${i}` }),
  async (_, i) => {
    for (let j = 0; j < 2; j++) {
      if ((await agent(`@@c.${i}.${j}`, { label: `c:${i}:${j}`, model: 'sonnet' })) === null) return null
    }
  },
)
await agent(`@@d`, { label: `d`, model: 'sonnet' })

export const meta = { name: 'fail-stop-104', description: 'conformance case' }
await pipeline([0, 1],
  (_, i) => agent(`@@a.${i}`, { label: `a:${i}`, model: 'sonnet' }),
  (_, i) => parallel([
    () => agent(`@@b.${i}`, { label: `b:${i}` }),
    async () => {
      await agent(`@@c.${i}`, { label: `c:${i}`, model: 'sonnet' })
      await agent(`@@d.${i}`, { label: `d:${i}` })
    },
  ]),
)

export const meta = { name: 'fail-stop-128', description: 'conformance case' }
await parallel([
  () => pipeline([0, 1],
    (_, i) => parallel([0, 1].map(j => () => agent(`@@a.${i}.${j}`, { label: `a:${i}:${j}` }))),
  ),
  async () => {
    await pipeline([0, 1],
      (_, i) => agent(`@@b.${i}`, { label: `b:${i}` }),
    )
    await agent(`@@c`, { label: `c` })
  },
])
await agent(`@@d`, { label: `d`, model: 'sonnet' })

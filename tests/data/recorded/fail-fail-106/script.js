export const meta = { name: 'fail-fail-106', description: 'conformance case' }
await parallel([
  () => pipeline([0, 1, 2],
    (_, i) => pipeline([0, 1],
      (_, j) => agent(`@@a.${i}.${j}`, { label: `a:${i}:${j}` }),
    ),
    (_, i) => agent(`@@b.${i}`, { label: `b:${i}`, model: 'sonnet' }),
  ),
  async () => {
    await agent(`@@c`, { label: `c` })
    for (let i = 0; i < 2; i++) {
      await agent(`@@d.${i}`, { label: `d:${i}`, model: 'sonnet' })
    }
  },
])

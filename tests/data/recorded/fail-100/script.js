export const meta = { name: 'fail-100', description: 'conformance case' }
await pipeline([0, 1],
  (_, i) => agent(`@@a.${i}`, { label: `a:${i}` }),
  async (_, i) => {
    for (let j = 0; j < 2; j++) {
      await parallel([0, 1, 2].map(k => () => agent(`@@b.${i}.${j}.${k}`, { label: `b:${i}:${j}:${k}` })))
    }
  },
)

export const meta = { name: 'fail-stop-112', description: 'conformance case' }
await pipeline([0, 1],
  async (_, i) => {
    for (let j = 0; j < 2; j++) {
      if ((await agent(`@@a.${i}.${j}`, { label: `a:${i}:${j}` })) === null) return null
      if ((await agent(`@@b.${i}.${j}`, { label: `b:${i}:${j}` })) === null) return null
    }
  },
)

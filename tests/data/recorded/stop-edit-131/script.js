export const meta = { name: 'stop-edit-131', description: 'conformance case' }
await agent(`@@a`, { label: `a` })
for (let i = 0; i < 2; i++) {
  await pipeline([0, 1],
    (_, j) => parallel([0, 1, 2].map(k => () => agent(`@@b.${i}.${j}.${k}`, { label: `b:${i}:${j}:${k}` }))),
  )
}
await agent(`@@c`, { label: `c` })

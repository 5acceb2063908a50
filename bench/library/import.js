/** Prints how long the modules named as arguments take to import, and then the package, in milliseconds. */
const start = performance.now()
await Promise.all(process.argv.slice(2).map((name) => import(name)))
const between = performance.now()
await import(new URL("../../dist/index.js", import.meta.url).href)
console.log(JSON.stringify({ series: { effect: [between - start], package: [performance.now() - between] } }))

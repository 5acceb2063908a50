/** Draws the benchmark's JSON as an SVG bar chart: `npx tsx scripts/chart.ts results.json chart.svg`. */
import { readFileSync, writeFileSync } from "node:fs"
import { OURS } from "../bench/harness/field.js"
import { figure, isMeasured, type Report, type Row } from "../bench/harness/report.js"

/** The rows to draw, a panel for each. */
const ROWS = [
  "4 KiB request, Effect 3",
  "4 KiB request, Effect 4",
  "1 MiB request, Effect 3",
  "four-argument launch, Effect 3",
  "256 MiB array, up",
  "256 MiB array, down"
]
/** A row's other entries are this package's own work, for comparison. */
const DRAWN = [OURS, "C", "CuPy", "PyTorch", "cuda.core"]
const COLUMNS = 3
const [MARGIN, HEADING, GAP] = [20, 44, 28]
const [PANEL_WIDTH, PANEL_HEIGHT] = [268, 156]
const [LABEL_WIDTH, VALUE_WIDTH, BAR_HEIGHT, BAR_PITCH] = [82, 38, 16, 23]

// The chart has a background of its own, because a page's theme need not be the system's.
const palette = (back: string, edge: string, text: string, note: string, ours: string, peer: string) =>
  `.back { fill: ${back}; stroke: ${edge} } text { fill: ${text} } .note { fill: ${note} } ` +
  `.ours { fill: ${ours} } .peer { fill: ${peer} }`

const STYLE = `
text { font-family: system-ui, "Segoe UI", Helvetica, Arial, sans-serif; font-size: 12px }
.title { font-size: 14px; font-weight: 600 } .strong { font-weight: 600 }
${palette("#ffffff", "#d1d9e0", "#1f2328", "#59636e", "#0969da", "#afb8c1")}
@media (prefers-color-scheme: dark) { ${palette("#0d1117", "#3d444d", "#f0f6fc", "#9198a1", "#4493f8", "#59636e")} }
`

const escape = (text: string) => text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`)

const label = (x: number, y: number, classes: string, text: string) =>
  `<text x="${x.toFixed(1)}" y="${y}" class="${classes}">${escape(text)}</text>`

const barsOf = ({ results }: Row) =>
  Object.entries(results).flatMap(([who, result]) =>
    DRAWN.includes(who) && isMeasured(result) ? [{ who, value: result.median }] : []
  )

/** Bars start at zero, and each panel has its own scale. */
const panel = (row: Row, index: number): string => {
  const x = MARGIN + (index % COLUMNS) * (PANEL_WIDTH + GAP)
  const y = MARGIN + HEADING + Math.floor(index / COLUMNS) * PANEL_HEIGHT
  const bars = barsOf(row)
  const scale = (PANEL_WIDTH - LABEL_WIDTH - VALUE_WIDTH) / Math.max(...bars.map(({ value }) => value))
  const parts = bars.flatMap(({ value, who }, position) => {
    const [top, width] = [42 + position * BAR_PITCH, value * scale]
    const [bar, text] = who === OURS ? ["ours", "strong"] : ["peer", "plain"]
    return [
      label(0, top + 12, text, who),
      `<rect x="${LABEL_WIDTH}" y="${top}" width="${width.toFixed(1)}" height="${BAR_HEIGHT}" rx="2" class="${bar}"/>`,
      label(LABEL_WIDTH + width + 6, top + 12, text, figure(value))
    ]
  })
  return [
    `<g transform="translate(${x} ${y})">`,
    label(0, 14, "title", row.name.charAt(0).toUpperCase() + row.name.slice(1)),
    label(0, 31, "note", `${row.unit}, ${row.unit === "GB/s" ? "higher" : "lower"} is better`),
    ...parts,
    "</g>"
  ].join("\n")
}

const chart = (rows: ReadonlyArray<Row>, gpu: string): string => {
  const width = 2 * MARGIN + COLUMNS * (PANEL_WIDTH + GAP) - GAP
  const height = MARGIN + HEADING + Math.ceil(rows.length / COLUMNS) * PANEL_HEIGHT
  const heading = `${OURS} and its peers on the same work`
  const inWords = (row: Row) =>
    `${row.name} (${row.unit}): ${barsOf(row)
      .map(({ value, who }) => `${who} ${figure(value)}`)
      .join(", ")}.`
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img">
<title>${heading}</title>
<desc>${escape(rows.map(inWords).join(" "))}</desc>
<style>${STYLE}</style>
<rect x="0.5" y="0.5" width="${width - 1}" height="${height - 1}" rx="6" class="back"/>
${label(MARGIN, MARGIN + 12, "title", heading)}
${label(MARGIN, MARGIN + 29, "note", `Medians of alternating rounds on one ${gpu}`)}
${rows.map(panel).join("\n")}
</svg>
`
}

const refuse = (message: string): never => {
  console.error(message)
  process.exit(2)
}

const read = (file: string): Report => {
  try {
    const report = JSON.parse(readFileSync(file, "utf8")) as Report
    if (!Array.isArray(report.cases)) throw new Error("it has no cases")
    return report
  } catch (error) {
    return refuse(`Cannot read ${file}: ${(error as Error).message}. Write it with \`npm run bench -- --json FILE\`.`)
  }
}

const [source, destination] = process.argv.slice(2)
if (source === undefined || destination === undefined) {
  refuse("Usage: npx tsx scripts/chart.ts results.json chart.svg")
} else {
  const { cases, host, mock } = read(source)
  const measured = cases.flatMap((one) => one.rows).filter((row) => isMeasured(row.results[OURS]))
  const rows = ROWS.flatMap((name) => measured.filter((row) => row.name === name))
  if (mock || rows.length === 0) refuse(`${source} has no GPU results to draw. Run the benchmark on a GPU.`)
  writeFileSync(destination, chart(rows, host.gpu ?? "GPU"))
}

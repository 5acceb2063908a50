/** Rows of results: their statistics, their verdicts, and their text. */
import { median } from "../library/measure.js"
import { Missing } from "./Contestant.js"
import { OURS, type Settings } from "./field.js"

export interface Measured {
  readonly median: number
  readonly min: number
  readonly max: number
  readonly values: ReadonlyArray<number>
}

export type Result = Measured | { readonly skipped: string } | { readonly failed: string }

/** A bound on this library's median or greatest value: on the value itself, or on its ratio to another's median. */
export interface Target {
  readonly is: "<" | "<=" | ">=" | ">"
  readonly bound: number
  readonly of?: string
  readonly statistic?: "max"
}

export interface Row {
  readonly name: string
  readonly unit: string
  readonly results: Readonly<Record<string, Result>>
  /** This library's median over each other's. */
  readonly ratios: Readonly<Record<string, number>>
  readonly targets: ReadonlyArray<Target & { readonly value?: number; readonly verdict: "met" | "missed" | "unknown" }>
}

export interface CaseReport {
  readonly name: string
  readonly seconds: number
  readonly rows: ReadonlyArray<Row>
  /** The whole output of a case that is a program of its own, or the readings behind the rows. */
  readonly details?: unknown
}

export interface Report extends Settings {
  readonly date: string
  readonly host: { readonly gpu?: string | undefined; readonly [fact: string]: unknown }
  readonly cases: ReadonlyArray<CaseReport>
}

export const measured = (values: ReadonlyArray<number> | undefined): Result =>
  values === undefined || values.length === 0 || !values.every(Number.isFinite)
    ? { failed: "gave no finite values" }
    : { median: median(values), min: Math.min(...values), max: Math.max(...values), values }

export const unmeasured = (error: unknown): Result =>
  error instanceof Missing
    ? { skipped: error.message }
    : { failed: error instanceof Error ? error.message : String(error) }

export const isMeasured = (result: Result | undefined): result is Measured => result !== undefined && "median" in result

const holds = (value: number, { bound, is }: Target): boolean =>
  ({ "<": value < bound, "<=": value <= bound, ">=": value >= bound, ">": value > bound })[is]

export const row = (name: string, unit: string, results: Row["results"], targets: ReadonlyArray<Target> = []): Row => {
  const ours = results[OURS]
  const ratios: Record<string, number> = {}
  for (const [other, result] of Object.entries(results)) {
    if (other !== OURS && isMeasured(ours) && isMeasured(result)) ratios[other] = ours.median / result.median
  }
  const judge = (target: Target): Row["targets"][number] => {
    const own = isMeasured(ours) ? ours[target.statistic ?? "median"] : undefined
    const value = target.of === undefined ? own : ratios[target.of]
    if (value === undefined) return { ...target, verdict: "unknown" }
    return { ...target, value, verdict: holds(value, target) ? "met" : "missed" }
  }
  return { name, unit, results, ratios, targets: targets.map(judge) }
}

/** Three significant digits, and never an exponent. */
export const figure = (value: number): string =>
  Math.abs(value) >= 100 || Number.isInteger(value) ? value.toFixed(0) : value.toFixed(Math.abs(value) >= 10 ? 1 : 2)

export const sizeName = (bytes: number): string => {
  if (bytes >= 2 ** 30) return `${bytes / 2 ** 30} GiB`
  return bytes >= 2 ** 20 ? `${bytes / 2 ** 20} MiB` : `${bytes / 2 ** 10} KiB`
}

export const describeTarget = ({ bound, is, of, statistic, value }: Row["targets"][number], unit: string): string => {
  const limit = of === undefined ? `${bound} ${unit}` : `${bound}× ${of}`
  const reading = value === undefined ? "" : `: ${of === undefined ? figure(value) : value.toFixed(3)}`
  return `${statistic === "max" ? "worst " : ""}${is} ${limit}${reading}`
}

const line = (name: string, who: string, rest: string) => `${name.padEnd(50)} ${who.padEnd(12)} ${rest}`.trimEnd()
const columns = (middle: string, spread: string, ratio: string, verdict: string) =>
  `${middle.padStart(8)}  ${spread.padEnd(16)} ${ratio.padStart(7)}  ${verdict}`

export const HEADER = line("work", "who", columns("median", "least to most", "ours ÷", "target"))

export const formatRow = ({ name, ratios, results, targets, unit }: Row): string =>
  Object.entries(results)
    .map(([who, result], index) => {
      const title = index > 0 ? "" : unit === "" ? name : `${name} (${unit})`
      if ("skipped" in result) return line(title, who, `skipped: ${result.skipped}`)
      if ("failed" in result) return line(title, who, `FAILED: ${result.failed}`)
      const verdicts = targets
        .filter((target) => (target.of ?? OURS) === who)
        .map((target) => `${target.verdict === "missed" ? "MISSED" : target.verdict} ${describeTarget(target, unit)}`)
      const spread = result.values.length > 1 ? `${figure(result.min)} to ${figure(result.max)}` : ""
      return line(
        title,
        who,
        columns(figure(result.median), spread, ratios[who]?.toFixed(2) ?? "", verdicts.join("; "))
      )
    })
    .join("\n")

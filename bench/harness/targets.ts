/** Ways to state a target. `of` names another entry of the same row, and makes the bound a ratio to it. */
import type { Target } from "./report.js"

export const atMost = (bound: number, of?: string): Target => ({ is: "<=", bound, ...(of !== undefined && { of }) })

export const atLeast = (bound: number, of?: string): Target => ({ is: ">=", bound, ...(of !== undefined && { of }) })

export const worstAtMost = (bound: number): Target => ({ is: "<=", bound, statistic: "max" })

export const quickerThan = (of: string): Target => ({ is: "<", bound: 1, of })

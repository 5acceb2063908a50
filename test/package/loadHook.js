/** A module hook that prints the URL of each module as it loads. */
import { writeSync } from "node:fs"

/** @type {import("node:module").LoadHook} */
export const load = (url, context, next) => {
  if (!url.includes("/node_modules/effect/")) writeSync(1, `${url}\n`)
  return next(url, context)
}

import { describe, expect, it } from "vitest"
import { choose, isKnownIdeal } from "../../src/native/nvrtc/choose.js"
import type { Target } from "../../src/native/nvrtc/protocol.js"
import { installed, type Release, releases, versionOf } from "./releases.js"

const chosen = (found: ReadonlyArray<Release>, driver: string | undefined, target: Target) => {
  const choice = choose(found.map(installed), { target, driver: driver === undefined ? undefined : versionOf(driver) })
  return choice.type === "chosen" ? `${choice.architecture} from ${choice.nvrtc.path}` : "none"
}

describe("the choice of an NVRTC and its target", () => {
  it.each<[string, Array<Release>, string, number, string]>([
    ["keeps to the order of the search", ["12.4", "13.2"], "13.0", 90, "sm_90 from 12.4"],
    ["passes over a later major version than the driver", ["13.2", "12.4"], "12.4", 90, "sm_90 from 12.4"],
    ["takes machine code from a later minor version", ["12.9"], "12.0", 86, "sm_86 from 12.9"],
    ["passes over one that dropped the GPU", ["13.2", "12.9"], "13.0", 70, "sm_70 from 12.9"],
    ["prefers machine code to PTX", ["12.4", "12.8"], "12.8", 120, "sm_120 from 12.8"],
    ["takes PTX where the driver loads no machine code", ["13.2", "12.4"], "12.8", 120, "compute_90 from 12.4"],
    ["passes over PTX newer than the driver", ["13.2", "12.9"], "13.0", 130, "compute_121 from 12.9"],
    ["takes PTX as new as the driver", ["13.2"], "13.2", 130, "compute_121 from 13.2"],
    ["finds none too new for the driver", ["13.2"], "12.9", 90, "none"],
    ["finds none too new for the GPU", ["13.2"], "13.2", 61, "none"],
    ["gives a desktop GPU no Tegra machine code", ["12.8"], "12.9", 103, "sm_100 from 12.8"],
    ["gives a Tegra its own", ["12.8"], "12.8", 101, "sm_101 from 12.8"],
    ["gives a Tegra no desktop machine code", ["12.4"], "13.0", 88, "compute_86 from 12.4"],
    ["gives a Tegra no other Tegra's PTX", ["12.8"], "13.0", 110, "compute_100 from 12.8"]
  ])("%s", (_, found, driver, device, expected) =>
    expect(chosen(found, driver, { device, cubin: true })).toBe(expected)
  )

  it.each<[Array<Release>, string, number, string]>([
    [["13.2", "12.4"], "12.4", 90, "compute_90 from 12.4"],
    [["13.2"], "12.4", 90, "compute_90 from 13.2"],
    [["12.8"], "12.9", 103, "compute_100 from 12.8"]
  ])("for a backend that adapts PTX, among %j on %s, gives sm_%i %s", (found, driver, device, expected) =>
    expect(chosen(found, driver, { device, cubin: false })).toBe(expected)
  )

  it.each<[string, Array<Release>, string | undefined, string]>([
    ["sm_90a", ["13.2", "12.4"], undefined, "13.2"],
    ["sm_90a", ["13.2", "12.4"], "12.4", "12.4"],
    ["sm_90", ["13.2"], "12.4", "13.2"],
    ["compute_80", ["12.9", "12.4"], "12.4", "12.4"],
    ["sm_60", ["13.2", "12.4"], undefined, "12.4"],
    ["sm_100f", ["12.8", "12.9"], undefined, "12.9"]
  ])("for %s, among %j on %s, is %s", (target, found, driver, expected) =>
    expect(chosen(found, driver, target)).toBe(`${target} from ${expected}`)
  )

  it("is known from a version alone only where it is right", () => {
    const all = Object.keys(releases) as Array<Release>
    const devices = Array.from({ length: 100 }, (_, index) => 35 + index)
    const cases = all.flatMap((release) =>
      all.flatMap((driver) => devices.map((device) => ({ release, driver, device })))
    )
    const known = cases.filter((one) => isKnownIdeal(versionOf(one.release), one.device, versionOf(one.driver)))
    expect(known).toContainEqual({ release: "12.9", driver: "12.4", device: 90 })
    for (const { device, driver, release } of known) {
      expect(chosen([release], driver, { device, cubin: true })).toMatch(/^sm_/)
    }
  })
})

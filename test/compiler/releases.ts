/** What releases of NVRTC report: `nvrtcGetSupportedArchs`, and the `.version` of their PTX. */
import type { Installed } from "../../src/native/nvrtc/protocol.js"

const untilHopper = [50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90]

export const releases = {
  "12.4": { ptx: "8.4", architectures: untilHopper },
  "12.8": { ptx: "8.7", architectures: [...untilHopper, 100, 101, 120] },
  "12.9": { ptx: "8.8", architectures: [...untilHopper, 100, 101, 103, 120, 121] },
  "13.2": { ptx: "9.2", architectures: [75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121] }
}

export type Release = keyof typeof releases

export const versionOf = (text: string) => {
  const [major, minor] = text.split(".").map(Number)
  return { major: major!, minor: minor! }
}

/** A release as the search would find it. Its path is its name. */
export const installed = (release: Release): Installed => ({
  path: release,
  version: versionOf(release),
  architectures: releases[release].architectures
})

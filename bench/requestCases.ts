/** The cases for an ordinary request: a scope, `from`, `make`, a launch and a download. They are the headline. */
import { afresh, type Case, fewer, own, solo } from "./harness/Case.js"
import { type Contest, contests } from "./harness/contest.js"
import { libraryCommand, type Peer } from "./harness/field.js"
import { sizeName, type Target } from "./harness/report.js"
import { atMost, quickerThan, worstAtMost } from "./harness/targets.js"

const [KIB, MIB] = [2 ** 10, 2 ** 20]
const PYTHON: ReadonlyArray<Peer> = ["CuPy", "PyTorch", "cuda.core"]

/** One burst of requests a round, under each version of Effect. */
const requests = (work: string, title: string, size: number, ...targets: Array<Target>): Contest => ({
  work,
  title,
  unit: "µs",
  count: 1,
  size,
  mockSize: 256,
  peerWork: "request",
  targets,
  effect4Targets: targets
})

const smallRequest: Contest = {
  ...requests("request", "4 KiB request", 4 * KIB, quickerThan("CuPy")),
  count: 3,
  references: { "scope alone": "scope" },
  effect4Targets: [quickerThan("PyTorch")]
}

const ownStream: Contest = {
  ...requests("request-isolated", "4 KiB request, own stream", 4 * KIB, atMost(1.15, "plain")),
  count: 3,
  references: { plain: "request" }
}

/** "Scopes alone" is the same crowd with none of this library's code. */
const atOnce = (fibers: number): Array<Contest> => {
  const crowd = (work: string, title: string) => requests(work, title, 4 * KIB, atMost(1.5, "one by one"))
  const references = { "one by one": "request", "scopes alone": `scope-${fibers}` }
  return [
    { ...crowd(`request-${fibers}`, `${fibers} at once, one stream`), references },
    {
      ...crowd(`request-${fibers}-isolated`, `${fibers} at once, own streams`),
      references: { "one by one": "request-isolated" }
    }
  ]
}

const intoNewArray = (size: number, ...targets: Array<Target>) =>
  requests("request", `${sizeName(size)} request`, size, ...targets)

const lent = (size: number) =>
  requests("request-lent", `${sizeName(size)} request, lent`, size, quickerThan("CuPy"), quickerThan("PyTorch"))

const neighbours = solo("neighbours", async (session) => {
  const {
    later,
    requests: counts,
    slowest
  } = await afresh(libraryCommand("neighbours.js", session), fewer(session), 30)
  const rows = [own("slowest request beside pinning and new streams", "ms", slowest, worstAtMost(10))]
  return { rows: [...rows, own("  leaving out the first", "ms", later), own("  out of", "requests", counts)] }
})

export const requestCases: ReadonlyArray<Case> = [
  contests("request", PYTHON, smallRequest),
  contests("request-stream", [], ownStream),
  contests("request-crowds", [], ...atOnce(64), ...atOnce(4000)),
  contests(
    "request-sizes",
    PYTHON,
    intoNewArray(256 * KIB, atMost(1.3, "CuPy")),
    intoNewArray(MIB, atMost(1.3, "CuPy")),
    intoNewArray(8 * MIB),
    intoNewArray(64 * MIB)
  ),
  contests("request-lent", ["CuPy", "PyTorch"], ...[256 * KIB, MIB, 8 * MIB, 64 * MIB].map(lent)),
  contests("pinned-loan", ["CuPy"], {
    ...requests("pinned-loan", "1 MiB of pinned memory", MIB, atMost(10)),
    count: 20,
    peerWork: "pinned-loan"
  }),
  neighbours
]
